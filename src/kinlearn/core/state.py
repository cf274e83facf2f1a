"""Fitted objects as arrays plus JSON, so that saving a model needs no pickle."""

import inspect
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse


class Stateful:
    """An object that is fully described by its constructor arguments and `_saved` attributes."""

    _saved: ClassVar[tuple[str, ...]] = ()

    def export_state(self) -> dict[str, dict[str, Any]]:
        """Return the constructor arguments and whichever `_saved` attributes are set."""
        parameters = {
            name: getattr(self, name) for name in inspect.signature(type(self)).parameters
        }
        if isinstance(parameters.get("random_state"), np.random.RandomState | np.random.Generator):
            parameters["random_state"] = None  # a spent generator says nothing about the model
        fitted = {name: getattr(self, name) for name in self._saved if hasattr(self, name)}
        return {"parameters": parameters, "fitted": fitted}

    @classmethod
    def from_state(cls, state: dict[str, dict[str, Any]]) -> Self:
        """Rebuild an object from `export_state`'s answer."""
        rebuilt = cls(**state["parameters"])
        for name in cls._saved:
            if name in state["fitted"]:
                setattr(rebuilt, name, state["fitted"][name])
        return rebuilt


def pack(value: Any) -> tuple[Any, dict[str, np.ndarray]]:
    """Split `value` into a JSON tree and the numeric arrays that the tree refers to by key.

    Every JSON object in the tree has a "type": array, values, csr, tuple, dict, float or object.
    """
    arrays: dict[str, np.ndarray] = {}

    def visit(item: Any) -> Any:
        if isinstance(item, np.generic):
            item = item.item()
        if isinstance(item, float) and not np.isfinite(item):
            return {"type": "float", "value": repr(item)}
        if item is None or isinstance(item, bool | int | float | str):
            return item
        if isinstance(item, list):
            return [visit(part) for part in item]
        if isinstance(item, tuple):
            return {"type": "tuple", "items": visit(list(item))}
        if isinstance(item, dict):
            return {"type": "dict", "items": [visit(list(pair)) for pair in item.items()]}
        if isinstance(item, np.ndarray) and item.dtype.kind in "OU":
            return {"type": "values", "dtype": item.dtype.kind, "items": visit(item.tolist())}
        if isinstance(item, np.ndarray):
            key = str(len(arrays))
            arrays[key] = np.require(item, requirements="C")  # safetensors ignores strides
            return {"type": "array", "key": key}
        if sparse.issparse(item):
            rows = item.tocsr()
            parts = [rows.data, rows.indices, rows.indptr]
            return {"type": "csr", "shape": visit(list(rows.shape)), "parts": visit(parts)}
        if isinstance(item, Stateful):
            state = item.export_state()
            sections = {
                section: {name: visit(part) for name, part in state[section].items()}
                for section in ("parameters", "fitted")
            }
            return {"type": "object", "class": type(item).__name__, **sections}
        raise TypeError(f"A {type(item).__name__} cannot be saved in a kinlearn model file.")

    return visit(value), arrays


def unpack(
    tree: Any, arrays: dict[str, np.ndarray], find_class: Callable[[str], type[Stateful]]
) -> Any:
    """Undo `pack`. Only classes that `find_class` hands out are ever built."""

    def visit(node: Any) -> Any:
        if isinstance(node, list):
            return [visit(part) for part in node]
        if not isinstance(node, dict):
            return node
        match node["type"]:
            case "float":
                return float(node["value"])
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
            case "object":
                state = {
                    section: {name: visit(part) for name, part in node[section].items()}
                    for section in ("parameters", "fitted")
                }
                return find_class(node["class"]).from_state(state)
        raise ValueError(f"Unknown entry type {node['type']!r}.")

    return visit(tree)
