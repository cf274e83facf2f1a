"""The label tree as coloured nodes, and its drawings."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import PathPatch
from matplotlib.path import Path

from kinlearn.multilabel.tree import LabelTree
from kinlearn.report.chart import (
    FAINT,
    GREY,
    MUTED,
    PALETTE,
    Chart,
    colours,
    styled,
    widest,
)
from kinlearn.report.wording import shorten

Categories = Mapping[Any, Any] | None

_MOST_LISTED = 30  # more labels go round a wheel
_FONT = 9.5  # points; all other lengths are inches
_PITCH = 0.16  # between neighbouring labels
_GAP = 0.45  # extra pitches between groups
_MARGIN = 0.15


@dataclass
class Node:
    """The input (depth 0), a block of one layer, or a label (a node without children)."""

    depth: int
    labels: list[Any]
    children: list["Node"] = field(default_factory=list)
    colour: str = MUTED
    category: str | None = None  # the user's, if all the labels have the same one
    crossing: bool = False  # a last-layer block whose labels have different categories
    name: str = ""

    def walk(self) -> Iterator["Node"]:
        """Yield this node and all below it, parents first."""
        yield self
        for child in self.children:
            yield from child.walk()

    def leaves(self) -> list["Node"]:
        """Return the labels' nodes, in tree order."""
        return [node for node in self.walk() if not node.children]

    def legend(self) -> dict[str, str]:
        """Return the colour of each category."""
        return {leaf.category: leaf.colour for leaf in self.leaves() if leaf.category}


def tree_nodes(tree: LabelTree, categories: Categories = None) -> Node:
    """Return the root, with nodes coloured by `categories`, or else by their main branch."""
    given = {str(label): shorten(kind, 200) for label, kind in (categories or {}).items()}
    keys: dict[Any, Any] = {label: given.get(str(label)) for label in tree.labels}
    if not given:
        layer = max(0, sum(count <= len(PALETTE) for count in tree.branch_counts) - 1)
        keys |= {
            label: number for number, group in enumerate(tree.groups(layer)) for label in group
        }
    distinct = [key for key in dict.fromkeys(keys.values()) if key is not None]
    palette = dict(zip(distinct, colours(len(distinct)), strict=True))
    last, rare = len(tree.layers), set(tree.rare)

    def grow(depth: int, labels: list[Any]) -> Node:
        node = Node(depth, labels)
        if depth > last:
            node.name = f"{shorten(labels[0], 200)}{'*' * (labels[0] in rare)}"
        elif depth == last:
            node.children = [grow(depth + 1, [label]) for label in labels]
        else:
            groups = tree.children(depth - 1, labels if depth else None)
            node.children = [grow(depth + 1, group) for group in groups]
        own = {keys[label] for label in labels}
        node.crossing = bool(given) and depth == last and len(own - {None}) > 1
        if len(own) == 1 and (key := own.pop()) is not None:
            node.colour, node.category = palette[key], key if given else None
        return node

    return grow(0, tree.labels)


def tree_dot(tree: LabelTree, categories: Categories = None) -> str:
    """Return the tree in Graphviz's DOT language, with the colours of `plot_tree`."""
    nodes = list(tree_nodes(tree, categories).walk())
    numbers = {id(node): number for number, node in enumerate(nodes)}
    lines = ["rankdir=LR; nodesep=0.05", "node [fontname=Helvetica]; edge [arrowhead=none]"]
    for number, node in enumerate(nodes):
        # Graphviz would read "&lt;" in a label as an entity.
        name = json.dumps(node.name.replace("&", "&amp;"), ensure_ascii=False)
        look = "shape=point, color" if node.children else f"shape=plain, label={name}, fontcolor"
        lines.append(f'{number} [{look}="{node.colour}"]')
        lines += [f'{number} -> {numbers[id(c)]} [color="{c.colour}"]' for c in node.children]
    return "digraph labels {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"


@styled
def plot_tree(tree: LabelTree, categories: Categories = None) -> Chart:
    """Draw which labels share each hidden layer: left to right, or as a wheel if they are many.

    Parameters
    ----------
    tree : LabelTree
        Such as a fitted model's `label_tree_`.
    categories : dict, optional
        Your own category for each label. Labels take their category's colour, and a group that
        mixes categories is shaded.
    """
    root = tree_nodes(tree, categories)
    layout = _Layout(root)
    left, right, bottom, top = layout.bounds
    legend = root.legend()
    titles = [shorten(name) for name in legend]
    columns = max(1, int((right - left) / (widest(titles or [""], _FONT) + 0.55)))
    bottom -= 0.22 * -(-len(titles) // columns)
    chart = Chart(figsize=(right - left, top - bottom))
    axes = chart.add_axes((0, 0, 1, 1), xlim=(left, right), ylim=(bottom, top))
    axes.set_axis_off()

    for depth in range(1, layout.depth):
        ring = layout.point(depth, np.linspace(-0.5, layout.length + 0.5, 120))
        axes.plot(*ring, color=FAINT, linewidth=0.7, zorder=0)
        x, y = layout.point(depth, -layout.opening / 2)
        axes.text(x, y, str(depth), color=MUTED, size=8, ha="center", va="center")
    for node in root.walk():
        for child in node.children:
            width = 0.8 + 2.4 * np.sqrt((len(child.labels) - 1) / len(root.labels))
            colour = GREY if child.colour == MUTED else child.colour
            curve = layout.curve(node, child)
            axes.add_artist(PathPatch(curve, fill=False, color=colour, lw=width, alpha=0.75))
        if node.crossing:
            axes.fill(*layout.band(node), color="#fff6d6", linewidth=0, zorder=0)
    for number, leaf in enumerate(root.leaves()):
        _write_name(axes, layout, leaf, f"leaf-{number}")
    nodes = list(root.walk())
    x, y = np.transpose([layout.point(node.depth, layout.place(node)) for node in nodes])
    axes.scatter(
        x,
        y,
        s=[22 if node.children else 9 for node in nodes],
        c=["white" if node.children else node.colour for node in nodes],
        edgecolors=[node.colour for node in nodes],
        linewidths=1.2,
        zorder=3,
    )
    if legend:
        dots = [Line2D([], [], marker="o", linestyle="", color=c) for c in legend.values()]
        axes.legend(dots, titles, loc="lower center", ncols=columns, handletextpad=0, borderpad=0)
    return chart


class _Layout:
    """Maps a depth, and a place counted in labels from the first, to inches."""

    def __init__(self, root: Node) -> None:
        leaves = root.leaves()
        self.depth, self.wheel = leaves[0].depth, len(leaves) > _MOST_LISTED
        blocks = [node for node in root.walk() if node.depth == self.depth - 1]
        numbers = [number for number, block in enumerate(blocks) for _ in block.labels]
        places = np.arange(len(leaves)) + _GAP * np.array(numbers)
        self.places = {leaf.labels[0]: place for leaf, place in zip(leaves, places, strict=True)}
        self.length = places[-1]
        self.name_room = widest((shorten(leaf.name, 28) for leaf in leaves), _FONT) + _MARGIN
        if self.wheel:
            self.opening = max(2, self.length / 18)  # room for the layers' numbers
            self.reach = max(2.2, (self.length + self.opening) * _PITCH / (2 * np.pi))
            rooms = np.array([widest([shorten(leaf.name, 28)], _FONT) for leaf in leaves])
            x, y = self.point(self.depth, places, rooms * 1.1 + 2 * _MARGIN)
            side = np.abs(x).max()
            self.bounds = -side, side, y.min(), y.max()
        else:
            self.opening, self.reach = 2.4, max(3.2, 0.5 * self.depth)
            height = (self.length + 1) * 1.25 * _PITCH
            self.bounds = -_MARGIN, self.reach + self.name_room + _MARGIN, -height, 0.4

    def place(self, node: Node) -> float:
        if not node.children:
            return self.places[node.labels[0]]
        return (self.place(node.children[0]) + self.place(node.children[-1])) / 2

    def angle(self, place: Any) -> Any:
        return np.pi / 2 - 2 * np.pi * (place + self.opening / 2) / (self.length + self.opening)

    def point(self, depth: Any, place: Any, beyond: Any = 0) -> np.ndarray:
        out = self.reach * depth / self.depth + beyond
        if self.wheel:
            return np.array([out * np.cos(self.angle(place)), out * np.sin(self.angle(place))])
        return np.array(np.broadcast_arrays(out, -1.25 * _PITCH * place))

    def curve(self, parent: Node, child: Node) -> Path:
        """Return a smooth step between two nodes that follows the wheel's rings."""
        start, stop = self.place(parent), self.place(child)
        if self.wheel and not parent.depth:
            start = stop
        t = np.linspace(0, 1, 2 if start == stop else 24)
        depths = parent.depth + t * (1.5 - 1.5 * t + t**2)
        return Path(self.point(depths, start + (stop - start) * t**2 * (3 - 2 * t)).T)

    def band(self, block: Node) -> np.ndarray:
        """Return the outline of the area behind a last-layer block's names."""
        first, last = self.place(block.children[0]), self.place(block.children[-1])
        places = np.linspace(first - 0.55, last + 0.55, 30)
        outer = self.point(self.depth, places[::-1], self.name_room - 0.05)
        return np.hstack([self.point(self.depth, places, -0.08), outer])


def _write_name(axes: Axes, layout: _Layout, leaf: Node, gid: str) -> None:
    place = layout.place(leaf)
    degrees = np.degrees(layout.angle(place)) if layout.wheel else 0
    flipped = degrees < -90
    x, y = layout.point(leaf.depth, place, 0.08)
    axes.text(
        x,
        y,
        shorten(leaf.name, 28),
        color=leaf.colour,
        size=_FONT,
        rotation=degrees + 180 * flipped,
        rotation_mode="anchor",
        ha="right" if flipped else "left",
        va="center",
        gid=gid,
    )
