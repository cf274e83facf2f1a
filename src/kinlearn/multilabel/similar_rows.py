"""A branched classifier as a distance: `transform`, `kneighbors` and `recall_at_k`."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from kinlearn.core.errors import InputError
from kinlearn.core.parallel import row_chunks, using_cores
from kinlearn.core.progress import track
from kinlearn.decisions.classifier import Classifier
from kinlearn.metric.references import FindsNeighbors, References
from kinlearn.multilabel.learners.protocol import Learner
from kinlearn.multilabel.rows import MOST_KEPT_ROWS, TrainingRows
from kinlearn.multilabel.similarity import Similarity

_CHUNK_ROWS = 2048


class SimilarRows(FindsNeighbors, Classifier):
    """A classifier that also keeps a distance between rows, and perhaps the training rows."""

    _saved = (*Classifier._saved, "similarity_", "kept_rows_")

    keep_rows: bool | str

    def transform(self, X: Any) -> np.ndarray:
        """Return float32 rows whose Euclidean distances are the learned ones."""
        return self._project(X)

    def recall_at_k(self, X: Any, y: Any, ks: Sequence[int] = (1, 5, 10)) -> dict[int, float]:
        """Return, for each k, the share of rows with a like-labelled row among their k nearest.

        Those are training rows. Rows are alike if they share a label, or if neither has one.
        """
        Z = self._project(X)
        with using_cores(self.n_jobs):
            return self._kept_rows().recall(Z, self._align(y, len(Z))[0], ks)

    @abstractmethod
    def _read(self, features: Any, texts: list[list[str]]) -> tuple[np.ndarray, np.ndarray | None]:
        """Return the probabilities of some rows, and the encoder's vectors if there is one."""

    def _learn_similarity(self, examples: TrainingRows, learners: list[Learner], seed: int) -> None:
        """The last step of a fit. `examples` has vectors only if the model keeps its encoder."""
        from kinlearn.multilabel.learners.vote import NeighborVote  # these import scikit-learn
        from kinlearn.multilabel.table_metric import TableMetric

        vote = next((one for one in learners if isinstance(one, NeighborVote)), None)
        table = getattr(vote, "metric_", None)
        if examples.n_table and not table:
            table = TableMetric().fit(examples, seed)
        self.similarity_: Similarity | None = Similarity().fit(examples, table)
        self.kept_rows_: References | None = None
        if examples.keeps_rows:
            whole = examples.whole
            shared = None if whole.texts else getattr(vote, "references_", None)
            self.kept_rows_ = shared or References(
                self._embed(whole.features, whole.texts), whole.places, sparse.csr_array(whole.Y)
            )

    @property
    def _n_features_out(self) -> int:
        return self.similarity_.width_ if self.similarity_ else 0

    def _project(self, X: Any) -> np.ndarray:
        self._distance()
        with using_cores(self.n_jobs):
            rows = self.columns_.read(X)
            return self._embed(self.columns_.transform(rows), self.columns_.texts(rows))

    def _embed(self, features: Any, texts: list[list[str]]) -> np.ndarray:
        similarity = self._distance()
        Z = np.empty((features.shape[0], similarity.width_), dtype=np.float32)
        chunks = row_chunks(len(Z), _CHUNK_ROWS)
        for rows in track(chunks, "Reading the texts" if texts and len(chunks) > 1 else None):
            Z[rows] = similarity.transform(features[rows], [c[rows] for c in texts], self._read)
        return Z

    def _distance(self) -> Similarity:
        self._require_fitted()
        if self.similarity_ is None:
            raise InputError("This model was saved without a distance; train it again to get one.")
        return self.similarity_

    def _kept_rows(self) -> References:
        if self.kept_rows_ is None:
            raise InputError(
                "This model keeps no training rows: by default only tables without text do, up to "
                f"{MOST_KEPT_ROWS:,} rows. Give it rows to search, with among= or --in, or train "
                "it with keep_rows=True or --keep-rows."
            )
        return self.kept_rows_
