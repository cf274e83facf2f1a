"""The log loss of classes or of label sets, for learners that fit it themselves."""

import numpy as np
from scipy.special import logit

_SURE = 30.0


def usual_logits(Y: np.ndarray, weights: np.ndarray, exclusive: bool) -> np.ndarray:
    """Return the logits of the labels' shares, finite also for a label that never occurs."""
    shares = (np.einsum("r,rl->l", weights, Y, dtype=np.float64) + 0.5) / (weights.sum() + 1)
    return (np.log(shares) if exclusive else logit(shares)).astype(np.float32)


def log_losses(logits: np.ndarray, Y: np.ndarray, exclusive: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's loss, and its slope in each logit. Labels lie along the first axis."""
    if not exclusive:
        bounded = logits.clip(-_SURE, _SURE)  # several times as fast as logaddexp and expit
        odds = np.exp(bounded)
        losses = np.log(1 + odds) + (logits - bounded).clip(0) - Y * logits
        return losses.sum(axis=0), odds / (1 + odds) - Y
    logits = logits - logits.max(axis=0)
    chances = np.exp(logits)
    totals = chances.sum(axis=0)
    return np.log(totals) - (Y * logits).sum(axis=0), chances / totals - Y
