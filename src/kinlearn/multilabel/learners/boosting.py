"""Gradient-boosted trees from LightGBM, for tables in which thresholds interact."""

from typing import Any

import numpy as np

from kinlearn.core.parallel import run_parallel
from kinlearn.core.progress import track
from kinlearn.core.state import Stateful
from kinlearn.features.ranks import wide_categories
from kinlearn.features.training import Training
from kinlearn.multilabel.learners.losses import log_losses, usual_logits
from kinlearn.multilabel.learners.protocol import Inputs
from kinlearn.multilabel.learners.rates import append_rates, append_rates_out_of_fold, fit_rates
from kinlearn.multilabel.learners.trees import Trees, join_trees, read_trees, sum_trees
from kinlearn.multilabel.rows import TrainingRows

FEWEST_ROUNDS, _MOST_ROUNDS = 40, 600
# Work is rows x columns x trees. Searching for splits costs a tree as much as 5,000 more rows.
_WORK_PER_ROW, _WORK_RANGE, _SEARCH_ROWS = 2.5e5, (1e9, 2.5e10), 5000
_STAGE = 1.5  # rounds x learning rate between looks at the held-out loss
_LEAST_GAIN = 1e-3  # a smaller relative fall in that loss ends the fit
_SETTINGS = {
    "feature_fraction": 0.6,
    "bagging_fraction": 0.8,
    "bagging_freq": 1,
    "lambda_l1": 0.3,
    "lambda_l2": 1.0,
    "min_gain_to_split": 0.3,
    "max_bin": 127,
    "min_data_in_bin": 1,
    "feature_pre_filter": False,
    "use_missing": False,
    "deterministic": True,
    "force_col_wise": True,
    "num_threads": 1,  # its threads spin: on a busy machine two took 180 times as long as one
    "metric": "none",
    "verbosity": -1,
}


def affordable_rounds(examples: TrainingRows) -> int:
    """Return how many rounds the budget of work allows."""
    n_rows = len(examples.whole.Y)
    n_models = 1 if examples.surplus else examples.n_folds
    columns = max(int(examples.ranks.graded_.sum()), len(examples.ranks.kept_) / 2, 1)
    per_round = (n_rows + _SEARCH_ROWS) * columns * _targets(examples.source).shape[1] * n_models
    return int(min(np.clip(n_rows * _WORK_PER_ROW, *_WORK_RANGE) / per_round, _MOST_ROUNDS))


class BoostedTrees(Stateful):
    """The mean logits of one boosted model per fold.

    All folds stop at one round, so that no model is tuned to the rows that it scores. A large
    table has two models, each of which learns from half of the surplus rows.
    """

    _tag = "boosted-trees"
    _saved = ("ranks_", "blocks_", "rates_", "trees_", "start_", "mix_")

    def cross_fit(self, examples: TrainingRows, seed: int, n_jobs: int | None) -> np.ndarray:
        """Return 1 x rows x labels logits, each from trees that did not see the row."""
        table, self.ranks_ = examples.whole, examples.ranks
        self.blocks_ = wide_categories(table.columns)
        if examples.surplus:
            splits = _halves(examples.surplus.earlier_rows(), examples.surplus.sample)
            members = [np.arange(len(examples.Y))] * len(splits)
        else:
            members = [np.flatnonzero(examples.folds == fold) for fold in range(examples.n_folds)]
            splits = [(np.flatnonzero(examples.outside(f)), own) for f, own in enumerate(members)]
        rounds = max(affordable_rounds(examples), FEWEST_ROUNDS)
        self._rate = rate = float(np.clip(24 / rounds, 0.08, 0.3))
        runs = self._start(examples, splits, seed, n_jobs)

        scores = np.empty((len(examples.Y), _targets(table).shape[1]), dtype=np.float32)
        best, least, stage = scores, np.inf, round(_STAGE / rate)
        for n_stages in track(range(1, 1 + -(-rounds // stage)), "Boosted trees"):
            grown = run_parallel(_Run.grow, [(run, stage) for run in runs], n_jobs, local=True)
            scores[:] = 0
            for rows, own in zip(members, grown, strict=True):
                scores[rows] += own / (len(runs) if examples.surplus else 1)
            logits = _per_label(scores, examples.Y.shape[1])
            loss = examples.weights @ log_losses(logits.T, examples.Y.T, examples.exclusive)[0]
            gain = 1 - loss / least
            if gain > 0:
                best, least, self._n_stages = logits.copy(), loss, n_stages
            if gain < _LEAST_GAIN:
                break
        self._keep(runs)
        return best[None]

    def finish(
        self, examples: TrainingRows, mix: np.ndarray, seed: int, n_jobs: int | None
    ) -> None:
        """Keep the folds' trees, which between them have seen every row."""
        table, self.mix_ = examples.whole, mix[0]
        self.rates_ = fit_rates(table.features, self.blocks_, _targets(table), table.weights)
        if examples.surplus and examples.surplus.by_time:  # the latest rows have yet to be learned
            rows = np.arange(len(table.Y))
            runs = self._start(examples, _halves(rows, rows[:1]), seed, n_jobs)
            for _ in track(range(self._n_stages), "Final boosted trees"):
                tasks = [(run, round(_STAGE / self._rate)) for run in runs]
                run_parallel(_Run.grow, tasks, n_jobs, local=True)
            self._keep(runs)

    def scores(self, inputs: Inputs) -> np.ndarray:
        """Return rows x labels scores."""
        Z = self.ranks_.transform(inputs.features)
        Z = append_rates(Z, inputs.features, self.blocks_, self.rates_)
        sums = sum_trees(self.trees_, Z, len(self.start_)) + self.start_
        return _per_label(sums, len(self.mix_)) * self.mix_

    def _start(
        self, examples: TrainingRows, splits: list[Any], seed: int, n_jobs: int | None
    ) -> list["_Run"]:
        table, n_rows = examples.whole, len(splits[0][0])
        Z = self.ranks_.transform(table.features) if examples.surplus else examples.Z
        leaves = int(np.clip(n_rows**0.5 / 3, 24, 127))
        settings = _SETTINGS | {
            "learning_rate": self._rate,
            "num_leaves": leaves,
            "max_depth": leaves.bit_length() + 1,
            "min_data_in_leaf": 2 + n_rows // 20_000,
        }
        tasks = [
            (table, Z, self.blocks_, seen, held_out, settings | {"seed": seed + number})
            for number, (seen, held_out) in enumerate(splits)
        ]
        return run_parallel(_Run, tasks, n_jobs, local=True)

    def _keep(self, runs: list["_Run"]) -> None:
        self.trees_ = join_trees([part for run in runs for part in run.stages[: self._n_stages]])
        self.trees_["leaf_value"] /= len(runs)
        self.start_ = np.mean([run.start for run in runs], axis=0)


class _Run:
    """One model as it grows, and its scores for the rows that it holds out."""

    def __init__(
        self,
        table: Training,
        Z: np.ndarray,
        blocks: list[tuple[int, int]],
        seen: np.ndarray,
        held_out: np.ndarray,
        settings: dict[str, Any],
    ) -> None:
        import lightgbm  # only fitting needs it

        targets, weights = _targets(table), np.zeros_like(table.weights)
        weights[seen] = table.weights[seen]
        rates = fit_rates(table.features, blocks, targets, weights)
        self.held_out = append_rates(Z[held_out], table.features[held_out], blocks, rates)
        folds = table.folds.numbers
        Z = append_rates_out_of_fold(Z, table.features, blocks, targets, weights, folds)[seen]
        softmax = not table.labels.multilabel_ and targets.shape[1] > 1
        self.start = usual_logits(targets, weights, softmax)
        self.scores = np.tile(self.start, (len(held_out), 1))
        self.stages: list[Trees] = []

        outputs = list(range(targets.shape[1]))
        groups = [outputs] if softmax else [[output] for output in outputs]
        settings |= {
            "objective": "multiclass" if softmax else "binary",
            "num_class": len(groups[0]),
        }
        self.boosters = []
        for own in groups if np.ptp(Z, axis=0).any() else ():
            truth = targets[seen].argmax(axis=1) if softmax else targets[seen, own[0]]
            start = self.start[own].repeat(len(seen))
            data = lightgbm.Dataset(
                Z, truth, None, weights[seen], init_score=start, params=settings
            )
            self.boosters.append((lightgbm.Booster(settings, data), own))

    def grow(self, n_rounds: int) -> np.ndarray:
        """Add a stage of trees, and return the held-out rows' scores."""
        parts = [read_trees("", [0])]
        for booster, outputs in self.boosters:
            booster.reset_parameter({"verbosity": -1})  # LightGBM keeps this for each thread
            done = booster.current_iteration()
            for _ in range(n_rounds):
                booster.update()
            parts.append(read_trees(booster.model_to_string(start_iteration=done), outputs))
        self.stages.append(join_trees(parts))
        self.scores += sum_trees(self.stages[-1], self.held_out, len(self.start))
        return self.scores


def _halves(seen: np.ndarray, held_out: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    return [(seen[::2], held_out), (seen[1::2], held_out)]


def _targets(table: Training) -> np.ndarray:
    """Return the labels that need trees: of two classes, only the second."""
    return table.Y[:, 1:] if table.Y.shape[1] == 2 and not table.labels.multilabel_ else table.Y


def _per_label(scores: np.ndarray, n_labels: int) -> np.ndarray:
    return scores if scores.shape[1] == n_labels else np.hstack([-scores, scores]) / 2
