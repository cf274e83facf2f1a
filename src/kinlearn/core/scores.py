"""Scores of predicted against true labels, both boolean rows x labels matrices."""

import numpy as np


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
    hits, support, claimed = _counts(true, predicted)
    micro = _scores_from_counts(hits.sum(), support.sum(), claimed.sum())
    f1 = _scores_from_counts(hits, support, claimed)["f1"][support + claimed > 0]
    return {
        "exact_match": float((true == predicted).all(axis=1).mean()),
        "micro_f1": float(micro["f1"]),
        "macro_f1": float(f1.mean()) if len(f1) else 0.0,
        "precision": float(micro["precision"]),
        "recall": float(micro["recall"]),
        "hamming_loss": float((true != predicted).mean()),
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
