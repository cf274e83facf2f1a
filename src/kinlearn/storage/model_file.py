"""The model file: safetensors arrays with a JSON description, a version and a checksum."""

import hashlib
import json
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open
from sklearn.utils.validation import check_is_fitted

import kinlearn
from kinlearn.core.errors import InputError
from kinlearn.core.state import Stateful
from kinlearn.core.writing import replacing
from kinlearn.io.dataset import Reading
from kinlearn.storage import format1
from kinlearn.storage.packing import build_tagged, pack, unpack

FORMAT_VERSION = 2


def save(model: Any, path: str | PathLike[str], reading: Reading | None = None) -> None:
    """Write a fitted estimator to one file. If that fails, an existing file stays as it was.

    Parameters
    ----------
    model : fitted kinlearn estimator
    path : str or path
    reading : Reading, optional
        The training `Dataset`'s `reading`, so that commands read later files the same way.
    """
    if type(model).__name__ not in kinlearn.__all__ or not isinstance(model, Stateful):
        raise TypeError(f"Only kinlearn's estimators can be saved; got a {type(model).__name__}.")
    check_is_fitted(model)
    tree, arrays = pack(model)
    description = json.dumps({"model": tree, "reading": asdict(reading or Reading())})
    metadata = {
        "format": "kinlearn",
        "format_version": str(FORMAT_VERSION),
        "written_by": kinlearn.__version__,
        "description": description,
    }
    metadata["sha256"] = _checksum(metadata, arrays)
    with replacing(Path(path)) as stream:
        stream.write(safetensors.numpy.save(arrays, metadata))


def load(path: str | PathLike[str]) -> Any:
    """Return the estimator in a model file. No code in the file is ever run.

    Raises
    ------
    InputError
        If the file is missing, cut short, altered, not a model or from a newer kinlearn.
    """
    return load_with_reading(path)[0]


def load_with_reading(path: str | PathLike[str]) -> tuple[Any, Reading]:
    """Return the estimator in a model file, and how its training file was read."""
    metadata, arrays = _read(Path(path))
    try:
        description = json.loads(metadata["description"])
        if metadata["format_version"] == "1":
            model = format1.read_model(description, arrays)
        else:
            model = unpack(description["model"], arrays, build_tagged)
        return model, Reading(**description["reading"])
    except (LookupError, TypeError, ValueError, RecursionError) as error:
        raise InputError(f"{path} holds a model that kinlearn cannot rebuild ({error}).") from None


def _read(path: Path) -> tuple[dict[str, str], dict[str, np.ndarray]]:
    foreign = InputError(f"{path} is not a kinlearn model file; `kinlearn train` writes those.")
    damaged = InputError(f"{path} is damaged: it was cut short or altered. Copy or train it again.")
    try:
        with path.open("rb") as stream:
            if stream.read(24)[8:] != b'{"__metadata__":':
                raise foreign
        with safe_open(path, framework="np") as file:
            metadata = file.metadata()
            if metadata.get("format") != "kinlearn":
                raise foreign
            if int(metadata["format_version"]) > FORMAT_VERSION:
                raise InputError(
                    f"{path} was written by kinlearn {metadata['written_by']}, in a newer format "
                    f"than {kinlearn.__version__} reads. Upgrade kinlearn."
                )
            arrays = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise (error if isinstance(error, InputError) else damaged) from None
    if metadata.pop("sha256", None) != _checksum(metadata, arrays):
        raise damaged
    return metadata, arrays


def _checksum(metadata: dict[str, str], arrays: dict[str, np.ndarray]) -> str:
    keys = sorted(arrays)
    layout = [[key, arrays[key].dtype.name, arrays[key].shape] for key in keys]
    digest = hashlib.sha256(json.dumps([metadata, layout], sort_keys=True).encode())
    for key in keys:
        digest.update(arrays[key].ravel().data)
    return digest.hexdigest()
