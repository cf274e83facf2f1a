"""Each row's labels with the passages or columns behind them, to be read in a terminal."""

import re
from collections import defaultdict
from typing import Any

import numpy as np

from kinlearn.core.errors import quote_some
from kinlearn.core.writing import printable
from kinlearn.decisions.classifier import Classifier
from kinlearn.io.later import Chunk
from kinlearn.jobs.answers import Answer, Job
from kinlearn.multilabel.model import BranchedModel

_SHOWN_REASONS = 3
_CONTEXT_CHARACTERS = 30


def highlights(job: Job, chunk: Chunk, colour: bool) -> Answer:
    """Return one paragraph for each row."""
    model, rows = job.model, chunk.rows
    assert isinstance(model, Classifier)
    reasons: dict[tuple[int, Any], list[tuple[float, str]]] = defaultdict(list)
    has_passages = False
    if isinstance(model, BranchedModel) and (has_passages := "text" in model.columns_.kinds_):
        for found in model.passages(rows).itertuples():
            text = rows.cells[found.column][found.row]
            passage = _in_context(text, found.start, found.stop, colour)
            reasons[found.row, found.label].append((found.contribution, passage))
    voters, table = {}, set(model.columns_.table_names_)
    if table or not has_passages:
        for found in model.explain(rows).itertuples():
            if found.term in table or not has_passages:
                reasons[found.row, found.label].append((found.contribution, printable(found.term)))
            voters[found.row, found.label] = job.name_rows(getattr(found, "neighbors", ()))

    chosen, probabilities, *_ = model.decide(rows)
    prose = ["" if row.any() else "  (no label)\n" for row in chosen]
    for row, place in np.argwhere(chosen):
        key = row, model.classes_[place]
        like = f", like rows {quote_some(voters[key])}" if voters.get(key) else ""
        prose[row] += printable(f"  {key[1]} ({probabilities[row, place]:.2f}){like}\n")
        for contribution, reason in sorted(reasons[key], reverse=True)[:_SHOWN_REASONS]:
            prose[row] += f"    {contribution:+6.2f}  {reason}\n"
    return Answer({"reasons": prose}, np.arange(len(prose)))


def _in_context(text: str, start: int, stop: int, colour: bool) -> str:
    first, last = max(0, start - _CONTEXT_CHARACTERS), stop + _CONTEXT_CHARACTERS
    parts = text[first:start], text[start:stop], text[stop:last]
    before, passage, after = (printable(re.sub(r"\s+", " ", part)) for part in parts)
    marked = f"\x1b[7m{passage}\x1b[0m" if colour else f"[{passage}]"
    return f"{'…' * (first > 0)}{before}{marked}{after}{'…' * (last < len(text))}"
