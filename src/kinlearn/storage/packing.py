"""Any fitted object as a JSON tree, and the numeric arrays that the tree refers to by key."""

import json
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from kinlearn.core.state import Stateful
from kinlearn.storage.tags import tagged_class

Arrays = dict[str, np.ndarray]

_MOST_INLINE_ITEMS = 1000  # safetensors limits its header, so a longer list becomes an array


def pack(value: Any) -> tuple[Any, Arrays]:
    """Return the tree and the arrays; docs/model-file.md lists the types of the tree's nodes."""
    arrays: Arrays = {}
    keys: dict[int, tuple[str, np.ndarray]] = {}  # by id, which holding the array keeps its own

    def visit(item: Any) -> Any:
        if isinstance(item, np.generic):
            item = item.item()
        if isinstance(item, float) and not np.isfinite(item):
            return {"type": "float", "value": repr(item)}
        if item is None or isinstance(item, bool | int | float | str):
            return item
        if isinstance(item, list):
            items = [part if type(part) in (str, int) else visit(part) for part in item]
            if len(items) <= _MOST_INLINE_ITEMS:
                return items
            return {"type": "list", "json": visit(np.frombuffer(json.dumps(items).encode(), "u1"))}
        if isinstance(item, tuple):
            return {"type": "tuple", "items": visit(list(item))}
        if isinstance(item, dict):
            return {"type": "dict", "items": visit([list(pair) for pair in item.items()])}
        if isinstance(item, np.ndarray) and item.dtype.kind in "OUT":
            return {"type": "values", "dtype": item.dtype.kind, "items": visit(item.tolist())}
        if isinstance(item, np.ndarray):
            key = keys.setdefault(id(item), (str(len(arrays)), item))[0]
            arrays[key] = np.require(item, requirements="C")  # safetensors ignores strides
            return {"type": "array", "key": key}
        if sparse.issparse(item):
            rows = item.tocsr()
            parts = [rows.data, rows.indices, rows.indptr]
            return {"type": "csr", "shape": visit(list(rows.shape)), "parts": visit(parts)}
        if isinstance(item, Stateful) and "_tag" in vars(type(item)):
            # An estimator that is a setting, such as `MetricKNN.metric`, has learned nothing.
            blank = hasattr(item, "get_params") and "columns_" not in dir(item)
            fields = item.get_params(deep=False) if blank else item.export_state()  # type: ignore[attr-defined]
            packed = {name: visit(part) for name, part in fields.items()}
            return {"type": "unfitted" if blank else "object", "tag": item._tag, "fields": packed}
        raise TypeError(f"A {type(item).__name__} cannot be saved in a kinlearn model file.")

    return visit(value), arrays


def unpack(tree: Any, arrays: Arrays, build: Callable[[dict[str, Any], Callable], Any]) -> Any:
    """Undo `pack`. ``build(node, visit)`` makes the objects."""

    def visit(node: Any) -> Any:
        if isinstance(node, list):
            return [visit(part) if isinstance(part, list | dict) else part for part in node]
        if not isinstance(node, dict):
            return node
        match node["type"]:
            case "float":
                return float(node["value"])
            case "list":
                return visit(json.loads(visit(node["json"]).tobytes()))
            case "tuple":
                return tuple(visit(node["items"]))
            case "dict":
                return dict(visit(node["items"]))
            case "values":
                return np.array(visit(node["items"]), dtype=node["dtype"])
            case "array":
                return arrays[node["key"]]
            case "csr":
                return sparse.csr_array(tuple(visit(node["parts"])), shape=tuple(node["shape"]))
            case "object" | "unfitted":
                return build(node, visit)
        raise ValueError(f"unknown entry type {node['type']!r}")

    return visit(tree)


def build_tagged(node: dict[str, Any], visit: Callable[[Any], Any], fits: bool = True) -> Stateful:
    """Build one of kinlearn's tagged classes; nothing else is ever built."""
    kind = tagged_class(node["tag"], fits)
    fields = {name: visit(part) for name, part in node["fields"].items()}
    return kind(**fields) if node["type"] == "unfitted" else kind.from_state(fields)
