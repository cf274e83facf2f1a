"""From a file of labelled rows to a model."""

import inspect
from dataclasses import fields
from os import PathLike
from typing import Any

import numpy as np

from kinlearn.core.errors import InputError, quote_some, require_choice
from kinlearn.core.parallel import using_cores
from kinlearn.data.labels import LabelCodec
from kinlearn.data.schema import Rows, drop_columns
from kinlearn.data.screening import check_target
from kinlearn.decisions.estimator import Estimator
from kinlearn.io.dataset import Dataset, Paths, missing_labels, read_dataset
from kinlearn.io.pairs import read_pairs
from kinlearn.io.source import FileOptions
from kinlearn.jobs.idle_columns import idle_columns
from kinlearn.jobs.neighbors import kept_rows
from kinlearn.metric.auto import AutoMetric
from kinlearn.metric.bagging import BaggedMMC
from kinlearn.metric.knn import MetricKNN
from kinlearn.metric.mmc import MMC
from kinlearn.multilabel.classifier import BranchedClassifier
from kinlearn.storage.model_file import Model

METRICS = {"auto-metric": AutoMetric, "bagged-mmc": BaggedMMC, "mmc": MMC}
METHODS = ("branched", "published", *METRICS)

_PUBLISHED = {"base": None, "affinity": "networks", "structure": "threshold"}
_READING = {*inspect.signature(read_dataset).parameters, *(f.name for f in fields(FileOptions))}


def train(
    data: Paths | Dataset,
    method: str | None = None,
    *,
    pairs: str | PathLike[str] | None = None,
    **parameters: Any,
) -> Any:
    """Fit the model that ``kinlearn train`` fits.

    Parameters
    ----------
    data : path, list of paths, or Dataset
        What is left out of a `Dataset` while training is added to its `notes`.
    method : {"branched", "published", "auto-metric", "bagged-mmc", "mmc"}, default="branched"
        The first two give a `BranchedClassifier`, and the others a `MetricKNN`.
    pairs : path, optional
        A file of similar and dissimilar pairs of rows, to fit an `MMC` without labels.
    **parameters
        The estimator's, with ``random_state=0`` by default; and for a path, `read_dataset`'s.

    Returns
    -------
    A fitted estimator, which remembers how the file was read.
    """
    if pairs and method not in (None, "mmc"):
        raise InputError(f"--pairs works with --method mmc, not {method}.")
    if not isinstance(data, Dataset):
        reading = {name: parameters.pop(name) for name in _READING & parameters.keys()}
        reading.setdefault("labelled", not pairs)
        data = read_dataset(data, **reading)
    classifier = build_model("mmc" if pairs else method, data, **parameters)
    with using_cores(classifier.n_jobs):
        rows = data.typed_rows()
        model: Model = classifier
        if pairs:
            model = MMC(random_state=classifier.get_params()["random_state"])
            model.fit_pairs(rows, *read_pairs(pairs, data))
        else:
            data.notes += check_labels(data)
            classifier.fit(
                _without_idle_columns(rows, data), data.y, **_row_settings(classifier, data)
            )
    if kept_rows(model) is not None and (data.ids or data.rows[-1] != len(data.rows)):
        model.columns_.schema_.reading.row_names = data.ids or data.rows.tolist()
    return model


def build_model(method: str | None, data: Dataset, **parameters: Any) -> Estimator:
    """Return the unfitted classifier for a method."""
    require_choice("--method", method := method or "branched", METHODS)
    model: Estimator = MetricKNN(METRICS[method]()) if method in METRICS else BranchedClassifier()
    usual = {"text_columns": data.text_columns, "random_state": 0}
    if unknown := sorted(parameters.keys() - model.get_params().keys()):
        if parameters.keys() <= BranchedClassifier().get_params().keys():
            raise InputError(
                f"The setting {quote_some(unknown)} needs --method branched, not {method}."
            )
        raise InputError(f"There is no setting {quote_some(unknown)} for the method {method}.")
    return model.set_params(**usual | (_PUBLISHED if method == "published" else {}) | parameters)


def check_labels(data: Dataset) -> list[str]:
    """Refuse data without labels worth learning; return notes on labels that never vary."""
    if data.y is None:
        raise missing_labels(data.name, data.kinds or [f"x0 to x{data.X.shape[1] - 1}"])
    labels = LabelCodec()
    return check_target(labels, labels.fit_sparse(data.y))


def _row_settings(model: Estimator, data: Dataset) -> dict[str, Any]:
    settings = {"groups": data.groups, "times": data.times}
    if data.weights is None or np.ptp(data.weights) == 0:
        return settings
    if isinstance(model, MetricKNN):
        raise InputError("The file gives its rows weights, which need --method branched.")
    return settings | {"sample_weight": data.weights}


def _without_idle_columns(rows: Rows, data: Dataset) -> Rows:
    if idle := idle_columns(data, rows):
        data.notes.append(
            f"Left out column {quote_some(idle, 8)}: beside the text, nothing more is right on "
            "held-out rows (--number, --category or --date keeps a column)."
        )
    return drop_columns(rows, idle) if idle else rows
