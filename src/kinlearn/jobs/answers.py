"""What the streaming commands, and the server, answer for one chunk of rows."""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd

from kinlearn.core.shortlists import Matrix, Shortlists, as_dense, only_rows
from kinlearn.data.schema import Rows
from kinlearn.data.table import Table
from kinlearn.decisions.classifier import Classifier
from kinlearn.features.drift import Drift
from kinlearn.io.later import Chunk
from kinlearn.io.results import Part, render
from kinlearn.storage.model_file import Model

DECIMALS = 4
_CANDIDATES = 3


class Answer(NamedTuple):
    """Columns to write and, unless there is one line per row, the row that each line is about."""

    columns: dict[str, Any]
    about: np.ndarray | None = None


class Answerer(Protocol):
    """One command's work on a chunk."""

    def __call__(self, job: "Job", chunk: Chunk) -> Answer: ...


@dataclass
class Job:
    """All that turns a chunk into output; a cluster's workers receive it once."""

    answer: Answerer
    model: Model
    form: str
    ids: list[str] = field(default_factory=list)  # columns to copy; by default training's id
    keep_columns: bool = False
    copied: list[str] | None = None  # settled by the first chunk, as the header is

    def settle(self, table: Table) -> None:
        """Choose the input columns that lead each line."""
        trained = table.find(self.model.columns_.schema_.reading.id or "\0")
        self.ids = table.require(self.ids, "for --id") if self.ids else [trained] if trained else []
        self.copied = list(table.cells) if self.keep_columns else self.ids
        if self.keep_columns and table.matrix is not None:
            raise table.error("--keep-columns needs a file of named, dense columns.")

    def run(self, chunk: Chunk, path: str | None) -> tuple[Part, Drift]:
        """Return the output for a chunk, each line led by its file and row, and what is unusual."""
        (columns, about), table = self.answer(self, chunk), chunk.table
        lead: dict[str, Any] = {}
        if about is not None:
            table = table.take(about)
            lead |= {} if self.ids else {"row": chunk.numbers[about]}
        if self.keep_columns and (late := table.cells.keys() - set(self.copied or ())):
            raise table.error(
                f"column {min(late)!r} is not in the first rows, so it cannot be kept.", 0
            )
        for name in self.copied or ():
            found = table.find(name) or name
            if not self.keep_columns and table.notation != "typed":
                table.require([name], "for --id")
            key = "id" if name in columns and not self.keep_columns else name
            lead[key] = table.column(found) if self.keep_columns else table.strings(found)
        if path:
            lead = {_free_name("file", lead, "source "): [path] * len(table)} | lead
        columns = {_free_name(name, lead, "predicted "): own for name, own in columns.items()}
        return render(lead | columns, self.form), self.model.columns_.drift(chunk.rows)

    def name_rows(self, places: Any) -> list[Any]:
        """Return training rows by their ids, or by their numbers in the training file."""
        names = self.model.columns_.schema_.reading.row_names or ()
        return [names[place] if place < len(names) else int(place) + 1 for place in places]


def label_columns(
    model: Classifier, rows: Rows, decision: dict[str, Any], nested: bool, all_scores: bool = False
) -> dict[str, Any]:
    """Return each row's labels, likeliest first, with their probabilities, or if `nested` all.

    Of a model that scores only a shortlist, that is all, unless `all_scores` is set.
    """
    decided = (model.decide if all_scores else model.decide_sparse)(rows, **decision)
    P, names = decided.probabilities, [str(name) for name in model.classes_]
    columns: dict[str, Any] = dict(
        zip(("labels", "scores"), ranked(decided.chosen, P, names), strict=True)
    )
    if decided.partial is not None:
        columns["labels"] = [[path] if path else [] for path in model.paths(decided)]
    if model.labels_.columns_ and not {"top_k", "threshold"} & decision.keys():
        paths = np.array(model.paths(decided), dtype=object)
        spread = (
            model.labels_.spread(paths) if model.taxonomy_ else model.labels_.decode(decided.chosen)
        )
        columns = {
            _free_name(str(n), columns, "level "): c.tolist() for n, c in spread.items()
        } | columns
    if nested:
        columns["scores"] = _scores_by_name(P, names)
    if decision.get("min_precision") is not None:
        likely = model.decision_.decide(P, top_k=_CANDIDATES) + (P > 0.5)
        columns["review"] = decided.review
        reasons = np.where(
            decided.unfamiliar, "unfamiliar", np.where(decided.doubtful, "doubtful", "")
        )
        columns["reason"] = reasons.tolist()
        columns["candidates"], scores = ranked(only_rows(likely, decided.review), P, names)
        columns |= {} if nested else {"candidate_scores": scores}
    if all_scores and not nested:
        rounded = P.astype(float).round(DECIMALS)
        columns |= {f"score:{name}": rounded[:, place] for place, name in enumerate(names)}
    return columns


def ranked(chosen: Matrix, P: Matrix, names: list[str]) -> tuple[list[list[Any]], ...]:
    """Return each row's chosen names, likeliest first, and their probabilities."""
    rows, places = chosen.nonzero()
    scores = as_dense(P[rows, places]).astype(float)
    order, bounds = np.lexsort((-scores, rows)), [0, *np.cumsum(chosen.sum(axis=1)).tolist()]
    flat = (
        np.array(names, dtype=object)[places][order].tolist(),
        scores.round(DECIMALS)[order].tolist(),
    )
    return tuple([values[start:stop] for start, stop in pairwise(bounds)] for values in flat)


def labels(job: Job, chunk: Chunk, decision: dict[str, Any], all_scores: bool) -> Answer:
    """Return `predict`'s columns."""
    assert isinstance(job.model, Classifier)
    return Answer(label_columns(job.model, chunk.rows, decision, job.form == "jsonl", all_scores))


def explanations(job: Job, chunk: Chunk) -> Answer:
    """Return one line per row, predicted label and term."""
    assert isinstance(job.model, Classifier)
    frame = job.model.explain(chunk.rows)
    columns = {
        "label": list(map(str, frame["label"])),
        "term": frame["term"].tolist(),
        "contribution": frame["contribution"].to_numpy(float).round(DECIMALS),
    }
    if "neighbors" in frame:
        columns["neighbors"] = list(map(job.name_rows, frame["neighbors"]))
    return Answer(columns, frame["row"].to_numpy(int))


def coordinates(job: Job, chunk: Chunk) -> Answer:
    """Return each row's position, leading direction first."""
    points = np.asarray(job.model.transform(chunk.rows))
    return Answer({f"z{place}": values for place, values in enumerate(points.T, 1)})


def _scores_by_name(P: Matrix, names: list[str]) -> Any:
    listed = Shortlists.of(P)
    if listed.dense:
        return pd.DataFrame(P, columns=names)
    everyone = listed.matrix(np.ones(listed.values.shape, dtype=bool))
    pairs = zip(*ranked(everyone, P, names), strict=True)
    return [dict(zip(*pair, strict=True)) for pair in pairs]


def _free_name(name: str, taken: dict[str, Any], prefix: str) -> str:
    return _free_name(prefix + name, taken, prefix) if name in taken else name
