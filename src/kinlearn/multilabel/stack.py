"""The cheap per-label models whose scores the branched network reads."""

from typing import Any

import numpy as np

from kinlearn.core.state import Stateful
from kinlearn.multilabel.learners.protocol import Inputs, Learner
from kinlearn.multilabel.mixing import fit_mix
from kinlearn.multilabel.rows import TrainingRows

N_SHORTCUTS = 5
_LOGIT_RANGE = (-14, 6)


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
        mix, self.intercepts_ = fit_mix(stacked, examples, np.random.default_rng(seed))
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
        """Return what the hidden layers read, and the terms x labels x rows that bypass them.

        The terms are a label's own logit, two bends in it, its best rival's logit and the row's
        mean. All labels share weights for them, so rare labels learn from common ones.
        """
        centred = (logits.clip(*_LOGIT_RANGE) - self.centres_) / self.spread_
        terms = np.empty((N_SHORTCUTS, *logits.shape[::-1]), dtype=np.float32)
        terms[0], terms[3], terms[4] = logits.T, best_rival(logits).clip(-4, 4).T, centred.mean(1)
        terms[1], terms[2] = terms[0].clip(0), (terms[0] + 3).clip(0, 3)
        return centred / 2, terms


def best_rival(logits: np.ndarray) -> Any:
    """Return, for each row and label, the highest logit among the other labels."""
    if logits.shape[1] == 1:
        return np.zeros_like(logits)
    second, best = np.partition(logits, -2, axis=1)[:, -2:, None].swapaxes(0, 1)
    return np.where(logits == best, second, best)
