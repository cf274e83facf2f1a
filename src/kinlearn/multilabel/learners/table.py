"""Which learners repay their time on a table's columns."""

from kinlearn.multilabel.learners.additive import AdditiveModels
from kinlearn.multilabel.learners.boosting import FEWEST_ROUNDS, BoostedTrees, affordable_rounds
from kinlearn.multilabel.learners.forest import ForestModels
from kinlearn.multilabel.learners.kernel_ridge import KernelModels
from kinlearn.multilabel.learners.protocol import Learner
from kinlearn.multilabel.learners.vote import NeighborVote
from kinlearn.multilabel.rows import MOST_KEPT_ROWS, MOST_TREE_LABELS, TrainingRows

_MOST_FOREST_COLUMNS = 5000
_LEAST_DENSITY = 0.1  # a sparser table is a bag of words, if it is wider than:
_MOST_SPARSE_COLUMNS = 300
_FEW_ROWS, _FEW_CELLS = 1000, 100_000
_FEWEST_BOOSTED_ROWS = 60
_MOST_VOTES = 20_000_000  # rows x labels


def table_learners(examples: TrainingRows) -> list[Learner]:
    """Return the learners that join the linear models."""
    if not examples.n_table or examples.scant or not (examples.Y[:1] != examples.Y).any():
        return []
    (n_rows, n_labels), kept = examples.Y.shape, examples.ranks.kept_
    few_labels = n_labels <= MOST_TREE_LABELS
    dense = (examples.source.features[:_FEW_ROWS][:, kept] != 0).mean() >= _LEAST_DENSITY
    tabular = dense or len(kept) <= _MOST_SPARSE_COLUMNS
    # On few rows with several labels, a model per label does not repay its time.
    per_label = few_labels and (examples.exclusive or n_rows > _FEW_ROWS)
    boosted = per_label and n_rows >= _FEWEST_BOOSTED_ROWS
    boosted = boosted and bool(examples.surplus or affordable_rounds(examples) >= FEWEST_ROUNDS)
    learners: list[Learner] = [BoostedTrees()] if boosted else []
    if tabular and per_label:
        learners.append(AdditiveModels())
    may_vote = examples.keeps_rows and len(examples.whole.Y) <= MOST_KEPT_ROWS
    if (
        may_vote
        and tabular
        and (few_labels or examples.exclusive)
        and examples.Y.size <= _MOST_VOTES
    ):
        learners.append(NeighborVote(examples.exclusive))

    # These serve all labels at the cost of one. Beside boosting, they help only on few rows.
    small = n_rows <= _FEW_ROWS and n_rows * examples.n_table <= _FEW_CELLS
    if small or not boosted:
        filled = (examples.X[:_FEW_ROWS, : examples.n_table] != 0).mean() >= _LEAST_DENSITY
        if filled and examples.keep_rows is not False:  # its landmarks are training rows
            learners.append(KernelModels())
        if examples.n_table <= _MOST_FOREST_COLUMNS:
            learners.append(ForestModels())
    return learners
