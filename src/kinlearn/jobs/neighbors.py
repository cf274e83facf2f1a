"""Each row's nearest rows, among the training rows or those of another file."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from kinlearn.core.errors import InputError
from kinlearn.decisions.classifier import Classifier
from kinlearn.io.later import Chunk, read_chunks
from kinlearn.io.source import FileOptions
from kinlearn.jobs.answers import Answer, Job
from kinlearn.metric.references import FindsNeighbors, References
from kinlearn.storage.model_file import Model

_SAME = 1e-4  # of a point's length: rounding may move a row so far from itself


@dataclass
class Catalogue:
    """The rows to search, with what to call them; everything is in the order of their file."""

    references: References
    names: list[Any]
    labels: list[list[str]] | None
    may_hold_queries: bool  # whether a row of the same name and place may be the query itself

    @classmethod
    def of_training(cls, model: Model) -> "Catalogue":
        """Return the rows that a model keeps."""
        if (kept := kept_rows(model)) is None or not isinstance(model, Classifier):
            raise InputError(
                "This model keeps no training rows. Name a file to search with --in, or train "
                "it with --keep-rows."
            )
        labels: list[list[str]] = [[] for _ in range(kept.places.max() + 1)]
        for row, label in zip(*kept.labels.nonzero(), strict=True):
            labels[kept.places[row]].append(str(model.classes_[label]))
        names = model.columns_.schema_.reading.row_names or []
        return cls(kept, [*names, *range(len(names) + 1, len(labels) + 1)], labels, True)

    @classmethod
    def of_file(
        cls, model: Any, path: str, options: FileOptions, id: str | None, is_query: bool
    ) -> "Catalogue":
        """Return the rows of a file, named by their `id` column if they have it."""
        reading = model.columns_.schema_.reading
        points, labels = [], []
        names: list[Any] = []
        for chunk in read_chunks(path, model.columns_.schema_, options):
            points.append(model.index(chunk.rows).points)
            column = chunk.table.find(id or reading.id or "\0")
            names += chunk.table.strings(column) if column else chunk.numbers.tolist()
            if len(reading.labels) == 1 and (column := chunk.table.find(reading.labels[0])):
                labels += [[cell] * bool(cell) for cell in chunk.table.strings(column)]
        references = References(np.vstack(points), np.arange(len(names)))
        return cls(references, names, labels if len(labels) == len(names) else None, is_query)

    @cached_property
    def reach(self) -> float:
        """The distance within which two points are the same."""
        return _SAME * float(np.linalg.norm(self.references.points[:1000], axis=1).mean())


def kept_rows(model: Model) -> References | None:
    """Return the training rows that a model keeps, if any."""
    return getattr(model, "kept_rows_", None)


def neighbors(job: Job, chunk: Chunk, catalogue: Catalogue, k: int) -> Answer:
    """Return one line per row and neighbour, nearest first. A row is not its own neighbour."""
    most = min(k + 1, len(catalogue.references))
    assert isinstance(job.model, FindsNeighbors)
    distances, found = job.model.kneighbors(chunk.rows, most, among=catalogue.references)
    names = np.array([catalogue.names[place] for place in found.ravel().tolist()], dtype=object)
    other = np.ones(found.shape, dtype=bool)
    if catalogue.may_hold_queries:
        by_id = job.ids and isinstance(catalogue.names[0], str)
        own = chunk.table.strings(chunk.table.find(job.ids[0]) or "") if by_id else chunk.numbers
        same_name = names.reshape(found.shape) == np.array(own, dtype=object)[:, None]
        itself = same_name & (distances <= catalogue.reach)
        other = ~itself | (itself.cumsum(axis=1) > 1)
    ranks = other.cumsum(axis=1)
    shown = other & (ranks <= k)
    columns = {
        "rank": ranks[shown],
        "neighbor": names[shown.ravel()].tolist(),
        "distance": np.array([float(f"{distance:.6g}") for distance in distances[shown]]),
    }
    if catalogue.labels is not None:
        columns["labels"] = [catalogue.labels[place] for place in found[shown]]
    return Answer(columns, np.nonzero(shown)[0])
