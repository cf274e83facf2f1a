"""What the stack asks of a learner."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from kinlearn.multilabel.rows import TrainingRows


class Inputs(NamedTuple):
    """Rows to score, in each form that a learner may read."""

    X: Any  # scaled, like `TrainingRows.X`
    features: Any  # unscaled, like `TrainingRows.source.features`
    texts: list[list[str]]  # the cells of each text column
    vectors: np.ndarray | None = None  # rows x width sentence vectors, if the model has an encoder


class Learner(Protocol):
    """Anything that scores rows out of fold. Its scores come in one or more views."""

    def cross_fit(self, examples: TrainingRows, seed: int, n_jobs: int | None) -> np.ndarray:
        """Return views x rows x labels scores, each from models that did not see the row."""

    def finish(
        self, examples: TrainingRows, mix: np.ndarray, seed: int, n_jobs: int | None
    ) -> None:
        """Learn from every row, and merge the views with the views x labels weights `mix`."""

    def scores(self, inputs: Inputs) -> np.ndarray:
        """Return this learner's part of the rows x labels logits."""
