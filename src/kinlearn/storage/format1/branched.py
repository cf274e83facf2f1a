"""Format 1's branched classifiers, with their tree and linear models."""

from collections.abc import Callable
from functools import partial

from kinlearn.multilabel.classifier import BranchedClassifier, TextClassifier
from kinlearn.multilabel.learners.linear import LinearModels
from kinlearn.multilabel.tree import LabelTree
from kinlearn.storage.format1.columns import UNVALIDATED, Fields


def _classifier(kind: type[BranchedClassifier], fields: Fields) -> BranchedClassifier:
    settings = {"class_weight": None, "effort": "auto", "encoder": "auto", "keep_rows": "auto"}
    words_alone: Fields = {"encoder_": None, "tuned_": None, "pruned_": None, "notes_": []}
    no_distance: Fields = {"similarity_": None, "kept_rows_": None}
    return kind.from_state(fields | settings | words_alone | no_distance | UNVALIDATED)


UPGRADES: dict[str, Callable[[Fields], object]] = {
    "LabelTree": LabelTree.from_state,
    "LinearModels": LinearModels.from_state,
    "BranchedClassifier": partial(_classifier, BranchedClassifier),
    "TextClassifier": partial(_classifier, TextClassifier),
}
