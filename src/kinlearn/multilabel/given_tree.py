"""The label tree that a user's own hierarchy of classes amounts to."""

from typing import Any

from kinlearn.data.labels import LabelCodec
from kinlearn.multilabel.tree import LabelTree


def structure_for(structure: Any, hidden_sizes: Any, labels: LabelCodec) -> Any:
    """Return the hierarchy's tree, with a layer for each level above the last, for "auto"."""
    left_open = all(isinstance(one, str) and one == "auto" for one in (structure, hidden_sizes))
    if not left_open or labels.taxonomy_ is None:
        return structure
    return LabelTree.from_assignments(labels.taxonomy_.nodes[:-1], labels.classes_)
