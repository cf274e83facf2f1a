"""Which learners repay their time on a table's columns."""

from kinlearn.multilabel.learners.forest import ForestModels
from kinlearn.multilabel.learners.kernel_ridge import KernelModels
from kinlearn.multilabel.learners.protocol import Learner
from kinlearn.multilabel.rows import TrainingRows

_MOST_FOREST_COLUMNS = 5000
_LEAST_KERNEL_DENSITY = 0.1


def table_learners(examples: TrainingRows) -> list[Learner]:
    """Return the learners that join the linear models."""
    learners: list[Learner] = []
    if examples.n_table and not examples.scant:
        if (examples.X[:, : examples.n_table] != 0).mean() >= _LEAST_KERNEL_DENSITY:
            learners.append(KernelModels())
        if examples.n_table <= _MOST_FOREST_COLUMNS:
            learners.append(ForestModels())
    return learners
