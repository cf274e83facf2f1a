"""What a careful user does for a peer: choose its setting and cut-offs on validation rows.

It runs in the peers' environments, so it needs only NumPy.
"""

import numpy as np

MEASURES = ("exact_match", "micro_f1", "macro_f1")
_FEW_ROWS = 2000  # up to here a quick peer is cross-validated; otherwise a fifth is held out
_OWN_CUT_ROWS = 10  # for macro-F1, a label with this many validation rows gets its own cut-off


def take(X, rows):
    return [X[row] for row in rows] if isinstance(X, list) else X[rows]


def decide(scores, cut, Y):
    """Cut the scores; a row gets its best label if every row of the training labels `Y` has one."""
    chosen = scores > cut
    if Y.any(axis=1).all():
        chosen[np.arange(len(scores)), scores.argmax(axis=1)] = True
    return chosen


def merit(Y, chosen, measure):
    if measure == "exact_match":
        return (chosen == Y).all(axis=1).mean()
    axis = 0 if measure == "macro_f1" else None
    return np.mean(2 * (Y & chosen).sum(axis) / np.maximum(Y.sum(axis) + chosen.sum(axis), 1))


def best_cut(Y, scores, measure):
    """Return the best validation figure, and the cut-off, or one per label, that gives it."""
    if (Y.sum(axis=1) == 1).all():
        return merit(Y, decide(scores, np.inf, Y), "exact_match"), np.inf
    cuts = np.quantile(scores, 1 - (Y.mean() * np.geomspace(0.05, 4, 80)).clip(max=1))
    cut = max(cuts, key=lambda cut: merit(Y, decide(scores, cut, Y), measure))
    if measure == "macro_f1":
        cut = np.full(Y.shape[1], cut)
        for label in np.flatnonzero(Y.sum(axis=0) >= _OWN_CUT_ROWS):
            order = np.argsort(-scores[:, label])
            f1 = Y[order, label].cumsum() / (Y[:, label].sum() + np.arange(1, len(Y) + 1))
            cut[label] = scores[order[f1.argmax() :][:2], label].mean()
    return merit(Y, decide(scores, cut, Y), measure), cut


def tune(fit, settings, X, Y, quick):
    """Return each measure's setting and cut-off. ``fit(X, Y, **setting)`` has a `score` method."""
    if len(settings) == 1 and (Y.sum(axis=1) == 1).all():
        return dict.fromkeys(MEASURES, (settings[0], np.inf))
    folds = np.random.default_rng(0).permutation(len(Y)) % 5
    used = range(5 if quick and len(Y) <= _FEW_ROWS else 1)
    splits = [(np.flatnonzero(folds != n), np.flatnonzero(folds == n)) for n in used]
    truth, trials = np.vstack([Y[held] for _, held in splits]), {name: [] for name in MEASURES}
    for setting in settings:
        try:
            scores = [fit(take(X, a), Y[a], **setting).score(take(X, b)) for a, b in splits]
        except RuntimeError:  # fastText stops when a high rate makes it diverge
            continue
        for measure in MEASURES:
            trials[measure].append((*best_cut(truth, np.vstack(scores), measure), setting))
    best = {measure: max(own, key=lambda trial: trial[0]) for measure, own in trials.items()}
    return {measure: (setting, cut) for measure, (_, cut, setting) in best.items()}
