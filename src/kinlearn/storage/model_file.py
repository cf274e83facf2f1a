"""The model file: safetensors arrays with a JSON description, a version and a checksum."""

import copy
import hashlib
import json
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

import kinlearn
from kinlearn.core.errors import InputError
from kinlearn.core.writing import replacing
from kinlearn.data.schema import Reading
from kinlearn.decisions.classifier import Classifier
from kinlearn.features.columns import ReadsColumns
from kinlearn.storage.packing import build_tagged, pack, unpack
from kinlearn.storage.probe import make_probe, passes_probe

if TYPE_CHECKING:
    from kinlearn.metric.linear import LinearMetric

    Model = Classifier | LinearMetric
else:
    Model = ReadsColumns  # their common base, which does not import scikit-learn

FORMAT_VERSION = 2


def save(model: Model, path: str | PathLike[str], reading: Reading | None = None) -> None:
    """Write a fitted estimator to one file. If that fails, an existing file stays as it was.

    Parameters
    ----------
    model : fitted kinlearn estimator
    path : str or path
    reading : Reading, optional
        For a model that was fitted on a `Dataset`'s `X`: its `reading`, so that commands read
        later files the same way. A model from `train` or `load` has one already.
    """
    from sklearn.utils.validation import check_is_fitted

    if not isinstance(model, Model):
        raise TypeError(f"Only kinlearn's estimators can be saved; got a {type(model).__name__}.")
    check_is_fitted(model)
    if reading is not None:
        old = model.columns_.schema_
        model = copy.deepcopy(model, {id(old.reading): reading})
    (tree, probe), arrays = pack([model, make_probe(model)])
    description = json.dumps({"model": tree, "probe": probe})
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
        If the file is missing, cut short, altered, not a model or from a newer kinlearn, or if
        this machine computes the model's features differently from the one that saved it.
    """
    return _load(path, fits=True)


def load_to_answer(path: str | PathLike[str]) -> Model:
    """`load` a model that need not be fitted or saved again, to run on all the cores here."""
    model = _load(path, fits=False)
    if hasattr(model, "n_jobs"):
        model.n_jobs = None
    return model


def _load(path: str | PathLike[str], fits: bool) -> Any:
    metadata, arrays = _read(Path(path))
    try:
        description = json.loads(metadata["description"])
        if metadata["format_version"] == "1":
            from kinlearn.storage import format1

            return format1.read_model(description, arrays)
        build = partial(build_tagged, fits=fits)
        model, probe = unpack([description["model"], description["probe"]], arrays, build)
        if not isinstance(model, Model):
            raise ValueError("it is no estimator")
        same = passes_probe(model, probe)
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
        raise InputError(f"{path} holds a model that kinlearn cannot rebuild ({error}).") from None
    if not same:
        raise InputError(
            f"{path} would give other answers here: this machine computes its features differently "
            "from the one that saved it. Install the same versions as there, or train it again."
        )
    return model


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
