"""Scores of predicted against true labels, both boolean rows x labels matrices."""

import numpy as np
from scipy import sparse


def ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """Return top / bottom, and 0 where bottom is 0."""
    return top / np.where(bottom == 0, 1, bottom)


def per_label_scores(true: np.ndarray, predicted: np.ndarray) -> dict[str, np.ndarray]:
    """Return each label's support, precision, recall and F1."""
    return _scores_from_counts(*_counts(true, predicted))


def label_scores(true: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
    """Return exact match, micro and macro F1, micro precision and recall, and Hamming loss.

    Columns of `true` past the width of `predicted` are labels the model does not know, and count
    as missed. Macro-F1 averages over the labels that are true or predicted at least once.
    """
    predicted = np.pad(predicted, ((0, 0), (0, true.shape[1] - predicted.shape[1])))
    return {
        "exact_match": float((true == predicted).all(axis=1).mean()),
        **_f1_scores(*_counts(true, predicted)),
        "hamming_loss": float((true != predicted).mean()),
    }


def log_loss(true: np.ndarray, P: np.ndarray, exclusive: bool) -> float:
    """Return the cross-entropy per row: of the class, or summed over the labels."""
    chances = P[true] if exclusive else np.where(true, P, 1 - P)
    return float(-np.log(chances.clip(1e-15)).sum() / len(true))


def probability_scores(true: np.ndarray, P: np.ndarray, exclusive: bool) -> dict[str, float]:
    """Return log loss, the Brier score and, if some label varies, the labels' mean ROC AUC.

    As in scikit-learn, the Brier score sums over the labels, but counts two classes as one.
    """
    from scipy.stats import rankdata

    P = np.pad(P, ((0, 0), (0, true.shape[1] - P.shape[1])))
    brier = ((P - true) ** 2).sum(axis=1).mean() / (2 if exclusive and P.shape[1] == 2 else 1)
    scores = {"log_loss": log_loss(true, P, exclusive), "brier_score": float(brier)}
    on, off = true.sum(axis=0), (~true).sum(axis=0)
    if (varies := on * off > 0).any():
        wins = (rankdata(P, axis=0) * true).sum(axis=0) - on * (on + 1) / 2
        scores["roc_auc"] = float((wins[varies] / (on * off)[varies]).mean())
    return scores


def ranking_scores(
    true: np.ndarray, P: np.ndarray, ks: tuple[int, ...] = (1, 3, 5)
) -> dict[str, float]:
    """Return precision and nDCG among each row's k likeliest labels, for each k that fits."""
    hits = np.take_along_axis(true, np.argsort(-P, axis=1, kind="stable")[:, : max(ks)], axis=1)
    discounts, scores = 1 / np.log2(2 + np.arange(max(ks))), {}
    for k in (k for k in ks if k <= P.shape[1]):
        ideal = np.r_[0, discounts.cumsum()][true.sum(axis=1).clip(max=k)]
        scores[f"precision_at_{k}"] = float(hits[:, :k].mean())
        scores[f"ndcg_at_{k}"] = float(ratio(hits[:, :k] @ discounts[:k], ideal).mean())
    return scores


def score_intervals(true: np.ndarray, predicted: np.ndarray) -> dict[str, list[float]]:
    """Return 95% intervals: Wilson's for exact match, and from 200 resamples for the others."""
    predicted = np.pad(predicted, ((0, 0), (0, true.shape[1] - predicted.shape[1])))
    rng, parts = (
        np.random.default_rng(0),
        [sparse.csr_array(m).T for m in (true & predicted, true, predicted)],
    )
    samples = []
    for _ in range(200):
        drawn = np.bincount(rng.integers(len(true), size=len(true)), minlength=len(true))
        samples.append(_f1_scores(*(part @ drawn for part in parts)))
    intervals = {
        "exact_match": share_interval(int((true == predicted).all(axis=1).sum()), len(true))
    }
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


def _f1_scores(hits: np.ndarray, support: np.ndarray, claimed: np.ndarray) -> dict[str, float]:
    micro = _scores_from_counts(hits.sum(), support.sum(), claimed.sum())
    f1 = _scores_from_counts(hits, support, claimed)["f1"][support + claimed > 0]
    return {
        "micro_f1": float(micro["f1"]),
        "macro_f1": float(f1.mean()) if len(f1) else 0.0,
        "precision": float(micro["precision"]),
        "recall": float(micro["recall"]),
    }


def _counts(true: np.ndarray, predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return (true & predicted).sum(axis=0), true.sum(axis=0), predicted.sum(axis=0)


def _scores_from_counts(
    hits: np.ndarray, support: np.ndarray, claimed: np.ndarray
) -> dict[str, np.ndarray]:
    return {
        "support": support,
        "precision": ratio(hits, claimed),
        "recall": ratio(hits, support),
        "f1": ratio(2 * hits, support + claimed),
    }
