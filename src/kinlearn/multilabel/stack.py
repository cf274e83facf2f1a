"""The cheap per-label models whose scores the branched network reads."""

from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from kinlearn.core.state import Stateful
from kinlearn.multilabel.learners.linear import RECIPES
from kinlearn.multilabel.learners.protocol import Inputs, Learner
from kinlearn.multilabel.rows import TrainingRows

_LOGIT_RANGE = (-14, 6)
_MIXING_PAIRS = 150_000  # (row, label) pairs sampled to fit the mix


class Stack(Stateful):
    """Learners, mixed into one logit a label."""

    _tag = "stack"
    _saved = ("models_", "intercepts_", "centres_", "spread_")

    def cross_fit(
        self, models: list[Learner], examples: TrainingRows, seed: int, n_jobs: int | None
    ) -> np.ndarray:
        """Fit on every row, and return each row's logits from models that did not see it.

        The first of the `models` is the linear one.
        """
        views = [model.cross_fit(examples, seed, n_jobs) for model in models]
        starts = np.cumsum([len(view) for view in views])[:-1]
        stacked = np.concatenate(views)
        mix, self.intercepts_ = _fit_mix(stacked, examples, np.random.default_rng(seed))
        self.models_: list[Learner] = []
        for model, own_mix in zip(models, np.split(mix, starts), strict=True):
            if own_mix.any() or not self.models_:
                model.finish(examples, own_mix, seed, n_jobs)
                self.models_.append(model)
        logits = np.einsum("vrl,vl->rl", stacked, mix) + self.intercepts_
        self.centres_ = logits.clip(*_LOGIT_RANGE).mean(axis=0)
        self.spread_ = max(float((logits.clip(*_LOGIT_RANGE) - self.centres_).std()), 0.1)
        return logits

    def logits(self, inputs: Inputs) -> np.ndarray:
        """Return rows x labels logits."""
        total = sum(model.scores(inputs) for model in self.models_) + self.intercepts_
        return total.astype(np.float32, copy=False)

    def network_inputs(self, logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return what the hidden layers read, and the rows x terms x labels that bypass them.

        The terms are a label's own logit, two bends in it, its best rival's logit and the row's
        mean. All labels share weights for them, so rare labels learn from common ones.
        """
        centred = (logits.clip(*_LOGIT_RANGE) - self.centres_) / self.spread_
        level = np.broadcast_to(centred.mean(axis=1, keepdims=True), logits.shape)
        bends = logits.clip(0), (logits + 3).clip(0, 3)
        return centred / 2, np.stack(
            [logits, *bends, best_rival(logits).clip(-4, 4), level], axis=1
        )


def best_rival(logits: np.ndarray) -> Any:
    """Return, for each row and label, the highest logit among the other labels."""
    if logits.shape[1] == 1:
        return np.zeros_like(logits)
    second, best = np.partition(logits, -2, axis=1)[:, -2:, None].swapaxes(0, 1)
    return np.where(logits == best, second, best)


def _fit_mix(
    views: np.ndarray, examples: TrainingRows, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return views x labels weights and each label's intercept, by one logistic regression.

    A rare label has too few examples to fit weights of its own. So all labels share two sets, one
    for the rarest and one for the commonest, and each label's lie between them.
    """
    Y = examples.Y
    log_counts = np.log(Y.sum(axis=0) + 1)
    common = (log_counts - log_counts.min()) / max(np.ptp(log_counts), 1)
    ends = np.stack([1 - common, common])

    # Every pair that is positive or scores high matters; the rest need only a sample.
    telling = Y | (views[0] > np.quantile(views[0, :: 1 + len(Y) // 5000], 1 - Y.mean()))
    chances = [min(1, _MIXING_PAIRS / 2 / max(count, 1)) for count in (Y.size, telling.sum())]
    chance = np.array(chances, dtype=np.float32)[telling.view(np.int8)]
    rows, labels = np.nonzero(rng.random(Y.shape, dtype=np.float32) < chance)
    weights, truth = examples.weights[rows] / chance[rows, labels], Y[rows, labels]
    terms = np.vstack([views[:, rows, labels], np.ones(len(rows))])
    design = (terms[:, None] * ends[:, labels]).reshape(-1, len(rows))

    # With little data, the mix falls back on the SVMs' usual slope.
    prior = np.zeros((len(terms), 2))
    prior[: len(RECIPES)] = 2
    scale = weights @ truth + 1

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        logits, pull = flat @ design, 0.3 * (flat - prior.ravel())
        value = weights @ (np.logaddexp(0, logits) - truth * logits)
        gradient = design @ (weights * (expit(logits) - truth))
        return (value + pull @ (flat - prior.ravel()) / 2) / scale, (gradient + pull) / scale

    bounds = [(0, None)] * (2 * len(views)) + [(None, None)] * 2
    fitted = minimize(loss, prior.ravel(), jac=True, bounds=bounds, options={"ftol": 1e-6})
    per_label = ((prior if examples.scant else fitted.x.reshape(-1, 2)) @ ends).astype(np.float32)
    return per_label[:-1], per_label[-1]
