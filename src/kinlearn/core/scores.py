"""Scores of predicted against true labels, both boolean rows x labels, dense or sparse."""

import numpy as np
from scipy import sparse

from kinlearn.core.shortlists import Matrix, Shortlists, same_rows, widen


def ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """Return top / bottom, and 0 where bottom is 0."""
    return top / np.where(bottom == 0, 1, bottom)


def per_label_scores(true: Matrix, predicted: Matrix) -> dict[str, np.ndarray]:
    """Return each label's support, precision, recall and F1."""
    return _scores_from_counts(*_counts(true, predicted))


def label_scores(true: Matrix, predicted: Matrix) -> dict[str, float]:
    """Return exact match, micro and macro F1, micro precision and recall, and Hamming loss.

    Columns of `true` past the width of `predicted` are labels the model does not know, and count
    as missed. Macro-F1 averages over the labels that are true or predicted at least once.
    """
    predicted = widen(predicted, true.shape[1])
    hits, support, claimed = _counts(true, predicted)
    return {
        "exact_match": float(same_rows(true, predicted).mean()),
        **_f1_scores(hits, support, claimed),
        "hamming_loss": float((support + claimed - 2 * hits).sum() / true.shape[0] / true.shape[1]),
    }


def log_loss(true: Matrix, P: Matrix, exclusive: bool, rest: np.ndarray | float = 0.0) -> float:
    """Return the cross-entropy per row: of the class, or summed over the labels.

    `rest` is each row's probability of any one label that `P` leaves out.
    """
    chances, counts = _chances(true, P, rest, exclusive)
    return float(-(counts * np.log(chances.clip(1e-15))).sum() / true.shape[0])


def base_rate_loss(true: Matrix, rates: np.ndarray, exclusive: bool) -> float:
    """Return the `log_loss` of giving every row the same probabilities."""
    shares = true.sum(axis=0) / true.shape[0]
    on, off = (np.log(chances.clip(1e-15)) for chances in (rates, 1 - rates))
    return float(-shares @ on - (0 if exclusive else (1 - shares) @ off))


def probability_scores(
    true: Matrix, P: Matrix, exclusive: bool, rest: np.ndarray | float = 0.0
) -> dict[str, float]:
    """Return log loss, the Brier score and, for a dense `P`, the varying labels' mean ROC AUC.

    As in scikit-learn, the Brier score sums over the labels, but counts two classes as one.
    """
    from scipy.stats import rankdata

    chances, counts = _chances(true, P, rest, False)
    brier = (counts * (1 - chances) ** 2).sum(axis=1).mean()
    brier /= 2 if exclusive and true.shape[1] == 2 else 1
    scores = {"log_loss": log_loss(true, P, exclusive, rest), "brier_score": float(brier)}
    on = true.sum(axis=0)
    pairs = on * (true.shape[0] - on)
    if pairs.any() and not sparse.issparse(P):
        wins = (true * rankdata(widen(P, len(on)), axis=0)).sum(axis=0) - on * (on + 1) / 2
        scores["roc_auc"] = float((wins[pairs > 0] / pairs[pairs > 0]).mean())
    return scores


def ranking_scores(true: Matrix, P: Matrix, ks: tuple[int, ...] = (1, 3, 5)) -> dict[str, float]:
    """Return precision and nDCG among each row's k likeliest labels, for each k that fits."""
    listed = Shortlists.of(P)
    likeliest = np.argsort(-listed.values, axis=1, kind="stable")[:, : max(ks)]
    hits = np.take_along_axis(listed.pick(true), likeliest, axis=1)
    discounts, scores = 1 / np.log2(2 + np.arange(max(ks))), {}
    for k in (k for k in ks if k <= hits.shape[1]):
        ideal = np.r_[0, discounts.cumsum()][true.sum(axis=1).clip(max=k)]
        scores[f"precision_at_{k}"] = float(hits[:, :k].mean())
        scores[f"ndcg_at_{k}"] = float(ratio(hits[:, :k] @ discounts[:k], ideal).mean())
    return scores


def score_intervals(true: Matrix, predicted: Matrix) -> dict[str, list[float]]:
    """Return 95% intervals: Wilson's for exact match, and from 200 resamples for the others."""
    predicted = widen(predicted, true.shape[1])
    rng, parts = (
        np.random.default_rng(0),
        [sparse.csr_array(m).T for m in (true * predicted, true, predicted)],
    )
    samples, n_rows = [], true.shape[0]
    for _ in range(200):
        drawn = np.bincount(rng.integers(n_rows, size=n_rows), minlength=n_rows)
        samples.append(_f1_scores(*(part @ drawn for part in parts)))
    intervals = {"exact_match": share_interval(int(same_rows(true, predicted).sum()), n_rows)}
    return intervals | {
        name: np.quantile([s[name] for s in samples], [0.025, 0.975]).tolist()
        for name in samples[0]
    }


def share_interval(hits: int, total: int) -> list[float]:
    """Return Wilson's 95% interval for a share."""
    z = 1.959964
    centre, reach = hits + z * z / 2, z * (hits * (total - hits) / max(total, 1) + z * z / 4) ** 0.5
    return [
        max(0.0, (centre - reach) / (total + z * z)),
        min(1.0, (centre + reach) / (total + z * z)),
    ]


def _chances(
    true: Matrix, P: Matrix, rest: np.ndarray | float, only_true: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return the probabilities given to what happened, and how many labels each stands for."""
    listed = Shortlists.of(P)
    hits, rest = listed.pick(true), np.broadcast_to(rest, P.shape[:1])
    missed = true.sum(axis=1) - hits.sum(axis=1)
    others = (true.shape[1] - hits.shape[1] - missed) * (not only_true)
    chances = np.where(hits, listed.values, 1 - listed.values), rest, 1 - rest
    return np.column_stack(chances), np.column_stack([hits | (not only_true), missed, others])


def _f1_scores(hits: np.ndarray, support: np.ndarray, claimed: np.ndarray) -> dict[str, float]:
    micro = _scores_from_counts(hits.sum(), support.sum(), claimed.sum())
    f1 = _scores_from_counts(hits, support, claimed)["f1"][support + claimed > 0]
    return {
        "micro_f1": float(micro["f1"]),
        "macro_f1": float(f1.mean()) if len(f1) else 0.0,
        "precision": float(micro["precision"]),
        "recall": float(micro["recall"]),
    }


def _counts(true: Matrix, predicted: Matrix) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return (true * predicted).sum(axis=0), true.sum(axis=0), predicted.sum(axis=0)


def _scores_from_counts(
    hits: np.ndarray, support: np.ndarray, claimed: np.ndarray
) -> dict[str, np.ndarray]:
    return {
        "support": support,
        "precision": ratio(hits, claimed),
        "recall": ratio(hits, support),
        "f1": ratio(2 * hits, support + claimed),
    }
