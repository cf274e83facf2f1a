"""One label cell as a list of names, if it has a structure: a list, an object or a path in one."""

import ast
import json
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any

from kinlearn.data.table import name_key, spell

YES = {"1", "1.0", "yes", "y", "true", "t", "x", "✓", "○", "〇", "はい"}
NO = {"0", "0.0", "-1", "no", "n", "false", "f", "", "×", "いいえ"}
NAME_KEYS = ("name", "label", "labels", "choices", "value", "title", "tag")


class Nameless(ValueError):
    """An object in a label cell does not say which of its values is the label."""


def is_indicator(cells: Collection[str]) -> bool:
    """Whether every cell is a way to write yes or no."""
    return {cell.lower() for cell in set(cells)} <= YES | NO


def parse(cell: str) -> Any:
    """Return a cell's list or object as JSON, Python, NumPy, R or SQL prints it, or None."""
    if wrapped := re.fullmatch(r"(?:array|set|list)\((\[.*\])(?:,\s*dtype=.*)?\)", cell, re.DOTALL):
        cell = wrapped[1]
    if re.fullmatch(r"(<[^<>]+>){2,}", cell):  # as Stack Exchange writes tags
        return cell[1:-1].split("><")
    cell = (
        f"[{cell[2:-1]}]"
        if re.fullmatch(r'c\(".*"\)', cell)
        else "[]"
        if cell == "character(0)"
        else cell
    )
    if cell[:1] + cell[-1:] not in ("[]", "()", "{}"):
        return None
    cell = re.sub(r"np\.\w+\(('[^']*'|[^()]*)\)", r"\1", cell)
    gaps = r"""(?<=[^,:\s]['"])\s+(?=['"])""" if re.search("['\"]", cell) else r"(?<=[\d.e])\s+"
    for read, text in ((json.loads, cell), (ast.literal_eval, re.sub(gaps, ",", cell))):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            if isinstance(found := read(text), list | tuple | set | dict):
                return sorted(found, key=str) if isinstance(found, set) else found
    return cell[1:-1].split(",") if cell[0] == "{" or (cell[0] == "[" and "," in cell) else None


def follow(value: Any, path: Sequence[str]) -> list[Any]:
    """Return the values at a path of keys, going through every item of each list on the way."""
    if isinstance(value, list | tuple):
        return [found for item in value for found in follow(item, path)]
    if not path:
        return [value]
    return follow(value[path[0]], path[1:]) if isinstance(value, dict) and path[0] in value else []


def names_in(value: Any) -> list[str]:
    """Return the label names in a parsed cell."""
    if isinstance(value, dict):
        keys = {name_key(str(key)): key for key in value}
        if is_indicator(list(map(spell, value.values()))) and "name" not in keys:
            return [str(key) for key, on in value.items() if spell(on).lower() in YES]
        for key in (*NAME_KEYS, *(keys if len(keys) == 1 else ())):
            if key in keys:
                return names_in(value[keys[key]])
        raise Nameless(", ".join(map(str, value)))
    if not isinstance(value, list | tuple):
        return [name] if (name := spell(value).strip()) else []
    spans = [item[2:] if _is_span(item) else item for item in value]
    return [name for item in spans for name in names_in(item)]


def is_multi_hot(rows: Collection[list[str]]) -> bool:
    """Tell [0, 1, 0] and [true, false] from lists of names: a name would not come twice."""
    values = {value for row in rows for value in row}
    if len(set(map(len, rows))) != 1 or not values <= {"0", "1", "true", "false"}:
        return False
    return any(len(row) > (len(set(row)) if values <= {"0", "1"} else 1) for row in rows)


def _is_span(item: Any) -> bool:
    """Whether an item is [start, end, label], as tools that mark passages write it."""
    return isinstance(item, list | tuple) and list(map(type, item)) == [int, int, str]
