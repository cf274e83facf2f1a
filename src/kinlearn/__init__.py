"""Learn what is related in labelled data, and classify with it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kinlearn.core.errors import InputError as InputError
    from kinlearn.io.dataset import read_dataset as read_dataset
    from kinlearn.jobs.audit import audit as audit
    from kinlearn.jobs.evaluate import evaluate as evaluate
    from kinlearn.jobs.suggest import suggest as suggest
    from kinlearn.jobs.train import train as train
    from kinlearn.metric.auto import AutoMetric as AutoMetric
    from kinlearn.metric.bagging import BaggedMMC as BaggedMMC
    from kinlearn.metric.knn import MetricKNN as MetricKNN
    from kinlearn.metric.mmc import MMC as MMC
    from kinlearn.multilabel.classifier import BranchedClassifier as BranchedClassifier
    from kinlearn.multilabel.classifier import TextClassifier as TextClassifier
    from kinlearn.multilabel.tree import LabelTree as LabelTree
    from kinlearn.storage.model_file import load as load
    from kinlearn.storage.model_file import save as save

__version__ = "0.2.0"

# Names load on first use, so that `import kinlearn` and `--help` stay instant.
_MODULES = {
    "AutoMetric": "metric.auto",
    "BaggedMMC": "metric.bagging",
    "BranchedClassifier": "multilabel.classifier",
    "InputError": "core.errors",
    "LabelTree": "multilabel.tree",
    "MMC": "metric.mmc",
    "MetricKNN": "metric.knn",
    "TextClassifier": "multilabel.classifier",
    "audit": "jobs.audit",
    "evaluate": "jobs.evaluate",
    "suggest": "jobs.suggest",
    "train": "jobs.train",
    "load": "storage.model_file",
    "read_dataset": "io.dataset",
    "save": "storage.model_file",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'kinlearn' has no attribute {name!r}")
    return getattr(import_module(f"kinlearn.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
