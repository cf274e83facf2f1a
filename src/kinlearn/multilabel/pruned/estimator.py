"""The part of `BranchedClassifier` that fits and asks the pruned trees, in place of a network."""

from typing import Any

import numpy as np
from scipy import sparse

from kinlearn.core.errors import InputError
from kinlearn.core.shortlists import Matrix
from kinlearn.data.labels import LabelCodec
from kinlearn.data.schema import Rows
from kinlearn.features.scaling import FeatureScaler
from kinlearn.features.training import Training
from kinlearn.multilabel.pruned.forest import PrunedForest
from kinlearn.multilabel.rows import TrainingRows
from kinlearn.multilabel.similar_rows import SimilarRows
from kinlearn.multilabel.similarity import Similarity
from kinlearn.multilabel.tree import LabelTree

_FEWEST_LABELS, _FEWEST_CELLS = 500, 10_000_000
_NETWORK_SETTINGS = ("base", "affinity", "hidden_sizes", "encoder")


class Prunes(SimilarRows):
    """A classifier that, given very many labels, scores only a shortlist of them for each row."""

    _saved = (*SimilarRows._saved, "pruned_")

    pruned_: PrunedForest | None

    def unlisted(self, P: Matrix) -> np.ndarray:
        return self.pruned_.unlisted(P) if self.pruned_ else super().unlisted(P)

    def _prunes(self, labels: LabelCodec, n_rows: int) -> bool:
        """Whether asked to, or free to where rows x labels or labels x labels would be slow."""
        settings, n_labels = vars(self), len(labels.classes_)
        own = [name for name in _NETWORK_SETTINGS if str(settings[name]) != "auto"]
        if settings["structure"] == "pruned":
            if own:
                raise InputError(f"structure='pruned' has no network, so it takes no {own[0]}.")
            if labels.form_ == "targets":
                raise InputError("structure='pruned' cannot learn several columns of classes.")
            return True
        free = settings["structure"] == "auto" and settings["effort"] != "best" and not own
        many = n_labels >= _FEWEST_LABELS and max(n_rows, n_labels) * n_labels >= _FEWEST_CELLS
        return free and many and labels.form_ != "targets"

    def _learn_pruned(self, source: Training, seed: int) -> None:
        self.columns_, self.labels_ = source.columns, source.labels
        self.support_, self.n_rows_ = source.Y.sum(axis=0), source.Y.shape[0]
        self.scaler_ = FeatureScaler(len(self.columns_.table_names_)).fit(source.features)
        exclusive = not self.labels_.multilabel_
        # Texts have phrases for what landmarks give a table.
        self.pruned_ = forest = PrunedForest(exclusive, not source.texts and bool(self.keep_rows))
        X = self._scaled(source.features)
        self._tune_decisions(source, *forest.cross_fit(X, source, seed))
        self.label_tree_ = LabelTree.from_assignments(forest.trees_[0].assignments(), self.classes_)
        self.n_parameters_ = sum(W.nnz for tree in forest.trees_ for W in tree.weights_)
        self.notes_ = [
            f"Pruned the search among {len(self.classes_):,} labels: "
            f"each row gets probabilities for its {forest.length_} likeliest."
        ]
        network = ("base_", "network_", "affinity_", "out_of_fold_", "encoder_", "tuned_")
        self.__dict__.update(
            dict.fromkeys(network), spectra_=[], history_={"train": [], "held_out": []}
        )
        self.top_terms_: list[list[str]] = [[] for _ in self.classes_]
        self.similarity_, self.kept_rows_ = None, None
        if source.texts:  # a table's metric needs every label of every row
            rows = X, source.Y, source.weights, source.folds.numbers, 0, exclusive, source.scant
            self._learn_similarity(TrainingRows(*rows, source, keep_rows=self.keep_rows), [], seed)

    def _scaled(self, features: Any) -> sparse.csr_array:
        return sparse.csr_array(self.scaler_.transform(features), dtype=np.float32)

    def _listed(self, rows: Rows) -> Matrix:
        return (
            self._shortlists(self.columns_.transform(rows))
            if self.pruned_
            else super()._listed(rows)
        )

    def _shortlists(self, features: Any) -> sparse.csr_array:
        assert self.pruned_
        return self.pruned_.shortlists(self._scaled(features))

    def _distance(self) -> Similarity:
        self._require_fitted()
        if self.pruned_ and self.similarity_ is None:
            raise InputError(
                "A pruned label tree learns a distance only from text. For a table's, train with "
                "--method auto-metric or --structure shared."
            )
        return super()._distance()
