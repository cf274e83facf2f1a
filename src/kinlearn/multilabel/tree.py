"""The label tree: which labels share a block at each hidden layer."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, Self

import numpy as np

from kinlearn.core.errors import InputError, quote_some
from kinlearn.core.notebook import notebook_html
from kinlearn.core.state import Stateful


class LabelTree(Stateful):
    """Nested groups of labels, one grouping per hidden layer.

    Parameters
    ----------
    layers : list of list of list of labels
        For each layer, its groups. Every layer holds every label once, and each group lies within
        one group of the layer before.
    rare : list of labels, optional
        Labels that had too few examples to shape the tree, and were put beside their closest
        other label.

    Examples
    --------
    >>> tree = LabelTree([[["wheat", "corn", "gold"]], [["wheat", "corn"], ["gold"]]])
    >>> tree.branch_counts
    (1, 2)
    >>> tree.groups(1)
    [['wheat', 'corn'], ['gold']]
    """

    _tag = "label-tree"

    def __init__(self, layers: Sequence[Sequence[Sequence[Any]]], rare: Sequence[Any] = ()) -> None:
        self.layers = _checked(layers)
        self.rare = list(rare)

    @classmethod
    def from_assignments(
        cls, assignments: np.ndarray, labels: np.ndarray, rare: Sequence[Any] = ()
    ) -> Self:
        """Build a tree from a layers x labels array of group numbers."""
        layers = []
        for row in assignments:
            order = np.argsort(row, kind="stable")
            groups = np.split(labels[order], 1 + np.flatnonzero(np.diff(row[order])))
            layers.append([group.tolist() for group in groups])
        return cls(layers, rare)

    @property
    def branch_counts(self) -> tuple[int, ...]:
        """The number of groups in each layer."""
        return tuple(map(len, self.layers))

    @property
    def labels(self) -> list[Any]:
        """All labels in tree order, in which every group is one run."""
        return [label for group in self._leaves(-1, None) for label in group]

    def groups(self, layer: int) -> list[list[Any]]:
        """Return the groups of a layer; 0 is the first and -1 the last."""
        return [list(group) for group in self.layers[layer]]

    def children(self, layer: int, group: Sequence[Any] | None) -> list[list[Any]]:
        """Return the next layer's groups within `group` of `layer`; None is the root."""
        if group is None:
            return self.groups(0)
        members = set(group)
        return [list(child) for child in self.layers[layer + 1] if child[0] in members]

    def assignments(self, labels: Sequence[Any] | np.ndarray) -> np.ndarray:
        """Return the layers x labels array of group numbers, for labels in the given order."""
        names, own = [str(label) for label in labels], [str(label) for label in self.labels]
        if missing := sorted(set(names) - set(own)):
            raise InputError(f"The tree lacks the label {quote_some(missing)}.")
        if unknown := sorted(set(own) - set(names)):
            raise InputError(f"The tree has the label {quote_some(unknown)}, but the data has not.")
        places = [
            {str(label): number for number, group in enumerate(layer) for label in group}
            for layer in self.layers
        ]
        return np.array([[place[name] for name in names] for place in places])

    def to_json(self) -> str:
        """Return the tree as JSON that is easy to edit: one group to a line."""

        def dump(value: Any) -> str:
            return json.dumps(value, ensure_ascii=False)

        layers = ",\n".join(
            "    [\n" + ",\n".join(f"      {dump(group)}" for group in layer) + "\n    ]"
            for layer in self.layers
        )
        return f'{{\n  "layers": [\n{layers}\n  ],\n  "rare": {dump(self.rare)}\n}}\n'

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        """Read what `to_json` wrote, edited or not."""
        try:
            content = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise InputError(f"The tree is not valid JSON: {error}.") from None
        if not isinstance(content, dict) or not isinstance(content.get("rare", []), list):
            raise InputError('A tree is a JSON object with the lists "layers" and "rare".')
        return cls(content.get("layers", []), content.get("rare", []))

    def __eq__(self, other: object) -> bool:
        def shape(tree: LabelTree) -> list[set[frozenset[Any]]]:
            return [set(map(frozenset, layer)) for layer in tree.layers]

        return isinstance(other, LabelTree) and shape(self) == shape(other)

    def __repr__(self) -> str:
        return f"<LabelTree of {len(self.labels)} labels, branches {self.branch_counts}>"

    def __str__(self) -> str:
        head = f"{len(self.labels)} labels, branches per layer {self.branch_counts}"
        foot = ["* too few examples: placed beside its closest label"] if self.rare else []
        return "\n".join([head, *self._lines(-1, None, ""), *foot])

    def _repr_html_(self) -> str:
        return notebook_html("tree_html", self)

    def _leaves(self, layer: int, group: list[Any] | None) -> list[list[Any]]:
        if group is not None and layer == len(self.layers) - 1:
            return [group]
        return [leaf for c in self.children(layer, group) for leaf in self._leaves(layer + 1, c)]

    def _lines(self, layer: int, group: list[Any] | None, indent: str) -> Iterator[str]:
        children = self.children(layer, group)
        if len(children) == 1 and len(self._leaves(layer, group)) > 1:
            yield from self._lines(layer + 1, children[0], indent)
            return
        for child in children:
            fork, below = ("└─", "   ") if child is children[-1] else ("├─", "│  ")
            if len(self._leaves(layer + 1, child)) == 1:
                names = (f"{label}{'*' * (label in self.rare)}" for label in child)
                yield f"{indent}{fork} {', '.join(names)}"
            else:
                yield f"{indent}{fork} {len(child)} labels"
                yield from self._lines(layer + 1, child, indent + below)


def _checked(layers: Any) -> list[list[list[Any]]]:
    def as_list(items: Any) -> list[Any]:
        if not isinstance(items, list | tuple | np.ndarray) or not len(items):
            raise InputError("A tree is a list of layers of groups of labels, none of them empty.")
        return items.tolist() if isinstance(items, np.ndarray) else list(items)

    layers = [[as_list(group) for group in as_list(layer)] for layer in as_list(layers)]
    if not all(np.isscalar(label) for layer in layers for label in chain(*layer)):
        raise InputError("A label in a tree must be a name or a number.")
    parents = dict.fromkeys(chain(*layers[0]), 0)
    for depth, layer in enumerate(layers, start=1):
        counts = Counter(chain(*layer))
        if wrong := [label for label in counts | Counter(parents.keys()) if
                     counts[label] != 1 or label not in parents]:  # fmt: skip
            raise InputError(
                f"Every layer must hold each label once; see {quote_some(wrong)} in layer {depth}."
            )
        for group in layer:
            if len({parents[label] for label in group}) > 1:
                raise InputError(
                    f"Layer {depth} joins {quote_some(group)}, which layer {depth - 1} keeps apart."
                )
        parents = {label: number for number, group in enumerate(layer) for label in group}
    return layers
