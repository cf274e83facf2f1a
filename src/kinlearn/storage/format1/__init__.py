"""Opening format 1, which named each object by its class and saved its attributes as they were."""

from collections.abc import Callable
from typing import Any

from kinlearn.storage.format1 import branched, columns, metric, stack
from kinlearn.storage.packing import Arrays, unpack

_UPGRADES: dict[str, Any] = {
    **columns.UPGRADES,
    **metric.UPGRADES,
    **stack.UPGRADES,
    **branched.UPGRADES,
}


def read_model(description: dict[str, Any], arrays: Arrays) -> Any:
    """Return the estimator of a format 1 file, as this release would have saved it."""

    def build(node: dict[str, Any], visit: Callable[[Any], Any]) -> Any:
        if node["class"] not in _UPGRADES:
            raise ValueError(f"unknown class {node['class']!r}")
        fields = node["parameters"] | node["fitted"]
        return _UPGRADES[node["class"]]({name: visit(part) for name, part in fields.items()})

    model = unpack(description["model"], arrays, build)
    schema = model.columns_.schema_
    schema.reading = columns.upgrade_reading(description["reading"], schema)
    return model
