"""Format 1's metrics and nearest-neighbour classifier."""

from collections.abc import Callable
from functools import partial

import numpy as np

from kinlearn.metric.auto import AutoMetric
from kinlearn.metric.bagging import BaggedMMC
from kinlearn.metric.knn import MetricKNN
from kinlearn.metric.linear import LinearMetric
from kinlearn.metric.mmc import MMC
from kinlearn.metric.references import References
from kinlearn.storage.format1.columns import UNVALIDATED, Fields, vote_rules


def _metric(kind: type[LinearMetric], added: Fields, fields: Fields) -> LinearMetric:
    return kind.from_state(added | fields) if "components_" in fields else kind(**fields)


def _knn(fields: Fields) -> MetricKNN:
    labels = fields["labels_"]
    cut = fields.pop("threshold_"), fields.pop("always_labelled_")
    rules = vote_rules(len(labels.classes_), not labels.multilabel_, *cut)
    added = {
        "optimize": "micro_f1",
        "class_weight": None,
        "decision_": rules,
        "held_out_scores_": {},
    }
    points = fields.pop("references_")
    added["kept_rows_"] = References(
        points, np.arange(len(points)), fields.pop("reference_labels_")
    )
    added |= {"vote_slope_": 1.0, "vote_floors_": np.zeros(len(labels.classes_))}
    return MetricKNN.from_state(fields | added | UNVALIDATED)


UPGRADES: dict[str, Callable[[Fields], object]] = {
    "MMC": partial(_metric, MMC, {"pair_report_": {}, "n_pairs_": {}}),
    "BaggedMMC": partial(_metric, BaggedMMC, {}),
    "AutoMetric": partial(_metric, AutoMetric, {}),
    "MetricKNN": _knn,
}
