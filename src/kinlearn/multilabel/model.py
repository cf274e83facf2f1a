"""A fitted branched classifier: all that it needs to answer, and nothing of scikit-learn."""

from collections.abc import Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import logit, softmax

from kinlearn.core.parallel import using_cores
from kinlearn.data.schema import Rows
from kinlearn.features.encoder.sentences import SentenceEncoder, join_columns
from kinlearn.features.scaling import FeatureScaler
from kinlearn.multilabel.explain import Explains
from kinlearn.multilabel.learners.protocol import Inputs
from kinlearn.multilabel.network import BranchedNetwork
from kinlearn.multilabel.pruned.estimator import Prunes
from kinlearn.multilabel.stack import Stack, best_rival
from kinlearn.multilabel.tree import LabelTree

if TYPE_CHECKING:
    from kinlearn.multilabel.learners.tuned import TunedTop

_CERTAIN = 15.0  # the largest logit: probabilities stay strictly between 0 and 1
_CHUNK_ROWS = 768
_ENCODER_ROWS = 2048  # rows whose token states are held at once in prediction


class BranchedModel(Explains, Prunes):
    """`BranchedClassifier` without `fit`. Commands answer with it, and so start sooner."""

    scaler_: FeatureScaler
    base_: Stack | None
    network_: BranchedNetwork
    encoder_: SentenceEncoder | None
    tuned_: "TunedTop | None"

    _saved = (
        *Prunes._saved,
        *("columns_", "scaler_", "base_", "network_", "label_tree_"),
        *("affinity_", "spectra_", "history_", "support_", "top_terms_"),
        *("n_rows_", "n_parameters_", "encoder_", "tuned_", "notes_"),
    )

    def __init__(
        self,
        structure: str | LabelTree = "auto",
        gamma: float = 1.0,
        hidden_sizes: Sequence[int] | str = "auto",
        affinity: str = "auto",
        base: str | None = "auto",
        optimize: str = "micro_f1",
        device: str = "auto",
        branching: Sequence[int] | None = None,
        max_parameters: int | None = None,
        learning_rate: float | str = "auto",
        text_columns: Sequence[str] | None = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        class_weight: str | dict[Any, float] | None = None,
        effort: str = "auto",
        encoder: str | PathLike[str] = "auto",
        keep_rows: bool | str = "auto",
    ) -> None:
        self.structure = structure
        self.gamma = gamma
        self.hidden_sizes = hidden_sizes
        self.affinity = affinity
        self.base = base
        self.optimize = optimize
        self.device = device
        self.branching = branching
        self.max_parameters = max_parameters
        self.learning_rate = learning_rate
        self.text_columns = text_columns
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.class_weight = class_weight
        self.effort = effort
        self.encoder = encoder
        self.keep_rows = keep_rows

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return rows x labels probabilities; with one class per row, each row sums to 1."""
        self._require_fitted()
        with using_cores(self.n_jobs):
            rows = self.columns_.read(X)
            if self.pruned_:
                return self._every_label(self._listed(rows))
            if not len(rows):
                return np.empty((0, len(self.classes_)))
            if self.encoder_:  # it spreads each part over the cores itself
                return rows.map_parts(self._read_rows, _ENCODER_ROWS, 1, "Reading the texts")
            return rows.map_parts(self._read_rows, _CHUNK_ROWS)

    def _read(self, features: Any, texts: list[list[str]]) -> tuple[np.ndarray, np.ndarray | None]:
        if self.pruned_:
            return self._every_label(self._shortlists(features)), None
        logits, vectors = self._logits_and_vectors(features, texts)
        return self._probabilities(logits), vectors

    def _logits_and_vectors(
        self, features: Any, texts: list[list[str]]
    ) -> tuple[np.ndarray, np.ndarray | None]:
        X = self.scaler_.transform(features)
        if self.base_ is None:
            return self.network_.logits(X), None
        vectors, kept = None, range(features.shape[0] if self.tuned_ else 0)
        if self.encoder_:
            vectors, states = self.encoder_.read(join_columns(texts), kept)
        mixed = self.base_.logits(Inputs(X, features, texts, vectors))
        logits = self.network_.logits(*self.base_.network_inputs(mixed))
        if self.tuned_:
            logits = self.tuned_.blend(logits, self.tuned_.logits(states))
        return logits, vectors

    def _probabilities(self, logits: np.ndarray) -> np.ndarray:
        logits = logits.astype(np.float32)
        logits[:, self.support_ == 0] = -np.inf
        if not self.labels_.multilabel_:
            return softmax(logits.astype(np.float64), axis=1)
        logits[:, self.support_ == self.n_rows_] = np.inf
        odds = np.exp(logits.clip(-_CERTAIN, _CERTAIN)).astype(np.float64)  # quicker than expit
        return odds / (1 + odds)

    def _read_rows(self, rows: Rows) -> np.ndarray:
        texts = self.columns_.texts(rows) if self.encoder_ else []
        P, vectors = self._read(self.columns_.transform(rows), texts)
        rows.cache |= {} if vectors is None else {"vectors": vectors}
        return P

    def _log_odds(self, features: Any, texts: list[list[str]]) -> np.ndarray:
        with using_cores(self.n_jobs):
            if self.pruned_:
                return logit(self._read(features, texts)[0].clip(1e-15, 1 - 1e-15))
            logits, _ = self._logits_and_vectors(features, texts)
        # Under a softmax a class is only as likely as its lead over the next one.
        return logits if self.labels_.multilabel_ else logits - best_rival(logits)
