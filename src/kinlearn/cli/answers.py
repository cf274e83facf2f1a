"""What the streaming commands write for one chunk of rows."""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from typer import style

from kinlearn.cli.loading import decision_settings
from kinlearn.cli.options import DecisionFlags
from kinlearn.core.errors import quote_some
from kinlearn.core.writing import printable
from kinlearn.io.dataset import Dataset
from kinlearn.io.results import render

_DECIMALS = 4
_PROSE = "prose"  # the only column of an answer that is for reading, and no table
_SHOWN_REASONS = 3
_CONTEXT_CHARACTERS = 30

# The columns to write and, unless there is one line per row, the row that each line is about.
Answer = tuple[dict[str, Any], np.ndarray | None]


@dataclass
class Job:
    """All that turns a chunk into text; a cluster's workers receive it once."""

    answer: Callable[["Job", Any], Answer]
    model: Any
    row_names: list[Any] | None
    form: str

    def render(self, chunk: Dataset, path: str | None) -> tuple[str, str]:
        """Return the header and the lines for a chunk, each line led by its file and row."""
        columns, rows = self.answer(self, chunk.X)
        about = np.arange(len(chunk.rows)) if rows is None else rows
        lead: dict[str, Any] = {"file": [path] * len(about)} if path else {}
        if chunk.ids is not None:
            name = str(chunk.reading.id)
            lead["id" if name in lead | columns else name] = [chunk.ids[row] for row in about]
        elif rows is not None:
            lead["row"] = chunk.rows[rows]
        if _PROSE in columns:
            titles = (", ".join(f"{name} {lead[name][n]}" for name in lead) for n in about)
            return "", "".join(map("{}\n{}\n".format, map(printable, titles), columns[_PROSE]))
        return render(lead | columns, self.form)

    def name_rows(self, places: Any) -> list[Any]:
        """Return training rows by their ids, or by their numbers in the training file."""
        names = self.row_names
        return [names[place] if names else int(place) + 1 for place in places]


def labels(job: Job, X: Any, decision: DecisionFlags, all_scores: bool) -> Answer:
    """Return each row's labels, likeliest first, with probabilities."""
    model = job.model
    chosen, probabilities = model.predict_matrix(X, **decision_settings(model, decision))
    names = [str(name) for name in model.classes_]
    rows, places = np.nonzero(chosen)
    scores = probabilities[rows, places].astype(float)
    order = np.lexsort((-scores, rows))

    def by_row(values: np.ndarray) -> list[list[Any]]:
        flat, stops = values[order].tolist(), np.cumsum(chosen.sum(axis=1)).tolist()
        return [flat[start:stop] for start, stop in zip([0, *stops], stops, strict=False)]

    columns: dict[str, Any] = {"labels": by_row(np.array(names, dtype=object)[places])}
    if job.form == "jsonl":
        columns["scores"] = pd.DataFrame(probabilities, columns=names)
    else:
        columns["scores"] = by_row(scores.round(_DECIMALS))
    if decision.min_precision is not None:
        columns["review"] = model.decision_.needs_review(
            probabilities, decision.min_precision, decision.optimize
        )
    if all_scores and job.form == "csv":
        rounded = probabilities.astype(float).round(_DECIMALS)
        columns |= {f"score:{name}": rounded[:, place] for place, name in enumerate(names)}
    return columns, None


def explanations(job: Job, X: Any) -> Answer:
    """Return one line per row, predicted label and term."""
    frame = job.model.explain(X)
    columns = {
        "label": list(map(str, frame["label"])),
        "term": frame["term"].tolist(),
        "contribution": frame["contribution"].to_numpy(float).round(_DECIMALS),
    }
    if "neighbors" in frame:
        columns["neighbors"] = list(map(job.name_rows, frame["neighbors"]))
    return columns, frame["row"].to_numpy(int)


def highlights(job: Job, X: Any, colour: bool) -> Answer:
    """Return, to be read, each row's labels with their passages or columns."""
    model, encoder = job.model, job.model.columns_
    reasons: dict[tuple[int, Any], list[tuple[float, str]]] = defaultdict(list)
    has_passages = hasattr(model, "passages") and "text" in encoder.kinds_
    if has_passages:
        names = [encoder.names_[place] for place in encoder.places("text")]
        texts = dict(zip(names, encoder.texts(X), strict=True))
        for found in model.passages(X).itertuples():
            passage = _in_context(texts[found.column][found.row], found.start, found.stop, colour)
            reasons[found.row, found.label].append((found.contribution, passage))
    voters, table = {}, set(encoder.table_names_)
    if table or not has_passages:
        for found in model.explain(X).itertuples():
            if found.term in table or not has_passages:
                reasons[found.row, found.label].append((found.contribution, printable(found.term)))
            voters[found.row, found.label] = job.name_rows(getattr(found, "neighbors", ()))

    chosen, probabilities = model.predict_matrix(X)
    prose = ["" if row.any() else "  (no label)\n" for row in chosen]
    for row, place in np.argwhere(chosen):
        key = row, model.classes_[place]
        like = f", like rows {quote_some(voters[key])}" if voters.get(key) else ""
        prose[row] += printable(f"  {key[1]} ({probabilities[row, place]:.2f}){like}\n")
        for contribution, reason in sorted(reasons[key], reverse=True)[:_SHOWN_REASONS]:
            prose[row] += f"    {contribution:+6.2f}  {reason}\n"
    return {_PROSE: prose}, np.arange(len(prose))


def _in_context(text: str, start: int, stop: int, colour: bool) -> str:
    first, last = max(0, start - _CONTEXT_CHARACTERS), stop + _CONTEXT_CHARACTERS
    parts = text[first:start], text[start:stop], text[stop:last]
    before, passage, after = (printable(re.sub(r"\s+", " ", part)) for part in parts)
    marked = style(passage, reverse=True) if colour else f"[{passage}]"
    return f"{'…' * (first > 0)}{before}{marked}{after}{'…' * (last < len(text))}"


def neighbors(job: Job, X: Any, k: int) -> Answer:
    """Return one line per row and neighbour, nearest first."""
    model = job.model
    distances, found = model.kneighbors(X, min(k, len(model.references_)))
    rows, ranks = np.indices(found.shape).reshape(2, -1)
    names = model.labels_.to_lists(model.reference_labels_[found.ravel()].toarray())
    columns = {
        "rank": ranks + 1,
        "neighbor": job.name_rows(found.ravel()),
        "distance": np.array([float(f"{distance:.6g}") for distance in distances.ravel()]),
        "labels": [list(map(str, row)) for row in names],
    }
    return columns, rows


def coordinates(job: Job, X: Any) -> Answer:
    """Return each row's position, leading direction first."""
    return {f"z{place}": values for place, values in enumerate(job.model.transform(X).T, 1)}, None
