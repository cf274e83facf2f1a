"""How much each learner's scores count: one regression on the out-of-fold scores of all."""

from dataclasses import replace

import numpy as np
import scipy
from scipy.special import expit, logsumexp

from kinlearn.metric.targets import findable_labels
from kinlearn.multilabel.learners.linear import RECIPES
from kinlearn.multilabel.rows import TrainingRows

_SVM_SLOPE = 2  # with little data, the mix falls back on the SVMs' usual slope
_MIXING_PAIRS = 150_000  # (row, label) pairs sampled to fit the mix of labels
_MIXING_SCORES = 1_000_000  # rows x classes, likewise
_USUAL_TOTAL = 3  # of the weights of standardised views, and the level of a row's best logit
_TOTAL_PULL, _EVEN_PULL, _INTERCEPT_PULL = 0.05, 2.0, 1.0
_FEWEST_ROWS = 20


def fit_mix(
    views: np.ndarray, examples: TrainingRows, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return views x labels weights, none negative, and each label's intercept."""
    if not examples.exclusive or examples.scant:
        return _mix_labels(views, examples, rng)
    known = findable_labels(examples.Y, examples.folds)  # the others would teach doubt of all
    rows = np.flatnonzero(examples.Y[:, known].any(axis=1))
    if known.sum() < 2 or len(rows) < _FEWEST_ROWS:
        return _mix_labels(views, replace(examples, scant=True), rng)
    rows, live = rows[: max(500, _MIXING_SCORES // known.sum())], views.any(axis=(1, 2))
    log_counts = np.log(examples.Y.sum(axis=0) + 0.5)
    log_counts -= log_counts[known].mean()
    sample, mix = views[np.ix_(live, rows, known)], np.zeros(len(views))
    Y, weights = examples.Y[rows][:, known], examples.weights[rows]
    mix[live], prior, own = _mix_classes(sample, Y, weights, log_counts[known])
    intercepts = prior * log_counts
    intercepts[known] += own
    # A softmax leaves the level free. The network expects that of log-odds.
    level = logsumexp(np.tensordot(mix, views[:, rows], 1) + intercepts, axis=1).mean()
    intercepts += _USUAL_TOTAL - level
    return np.tile(mix[:, None], len(known)).astype(np.float32), intercepts.astype(np.float32)


def _mix_classes(
    views: np.ndarray, Y: np.ndarray, weights: np.ndarray, log_counts: np.ndarray
) -> tuple[np.ndarray, float, np.ndarray]:
    """Fit the softmax loss, with the views' weights drawn towards an even mix.

    Returns those weights, that of a class's log count, and what each class adds of its own.
    """
    n_views, _, n_classes = views.shape
    terms = views - views.mean(axis=2, keepdims=True)
    spreads = np.sqrt(terms.var(axis=1).mean(axis=1)).clip(0.01)
    terms = (terms / spreads[:, None, None]).reshape(n_views, -1)
    wanted, scale = Y * weights[:, None], weights.sum()

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        mix, (prior,), own = np.split(flat, [n_views, n_views + 1])
        logits = np.einsum("v,vp->p", mix, terms).reshape(Y.shape)
        logits += prior * log_counts + own
        logits -= logits.max(axis=1, keepdims=True)
        chances = np.exp(logits)
        totals = chances.sum(axis=1)
        errors = chances * (weights / totals)[:, None] - wanted
        by_class, uneven, excess = errors.sum(axis=0), mix - mix.mean(), mix.sum() - _USUAL_TOTAL
        pulls = _EVEN_PULL * uneven + _TOTAL_PULL * excess
        # The more classes, the fewer rows each has to justify an intercept.
        held = _INTERCEPT_PULL * n_classes * flat[n_views:]
        penalty = pulls @ (mix - _USUAL_TOTAL / n_views) + held @ flat[n_views:]
        value = weights @ np.log(totals) - (wanted * logits).sum() + penalty / 2
        slopes = np.einsum("vp,p->v", terms, errors.ravel()) + pulls
        gradient = np.r_[slopes, np.r_[log_counts @ by_class, by_class] + held]
        return value / scale, gradient / scale

    start = np.r_[np.full(n_views, 1 / n_views), np.zeros(1 + n_classes)]
    bounds = [(0, None)] * n_views + [(None, None)] * (1 + n_classes)
    options = {"ftol": 1e-7, "maxiter": 100}
    fitted = scipy.optimize.minimize(loss, start, jac=True, bounds=bounds, options=options).x
    return fitted[:n_views] / spreads, fitted[n_views], fitted[-n_classes:]


def _mix_labels(
    views: np.ndarray, examples: TrainingRows, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Fit the mix by one logistic regression over all labels.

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

    prior = np.zeros((len(terms), 2))
    prior[: len(RECIPES)] = _SVM_SLOPE
    scale = weights @ truth + 1

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        logits, pull = flat @ design, 0.3 * (flat - prior.ravel())
        value = weights @ (np.logaddexp(0, logits) - truth * logits)
        gradient = design @ (weights * (expit(logits) - truth))
        return (value + pull @ (flat - prior.ravel()) / 2) / scale, (gradient + pull) / scale

    bounds = [(0, None)] * (2 * len(views)) + [(None, None)] * 2
    fitted = scipy.optimize.minimize(
        loss, prior.ravel(), jac=True, bounds=bounds, options={"ftol": 1e-6}
    )
    per_label = ((prior if examples.scant else fitted.x.reshape(-1, 2)) @ ends).astype(np.float32)
    return per_label[:-1], per_label[-1]
