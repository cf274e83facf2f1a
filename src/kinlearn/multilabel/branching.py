"""From affinities to groups: how many branches each layer gets, and which labels go in them."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.linalg import eigh
from sklearn.cluster import KMeans

_LABELS_PER_LEAF = 2.5
_GAP_WINDOW = 1.5  # a layer's count may be this factor off its aim, to cut at a clear gap

Spectrum = dict[str, Any]  # a layer's "eigenvalues", and the "threshold" they were held to
Chooser = Callable[[int, list[np.ndarray]], tuple[list[int], float | None]]


def published_groups(
    affinity: np.ndarray, structure: str, gamma: float, branching: Sequence[int], seed: int
) -> tuple[np.ndarray, list[Spectrum]]:
    """Return layers x labels group numbers by one of the published rules, and the spectra."""

    def count(layer: int, eigenvalues: np.ndarray) -> int:
        size = len(eigenvalues)
        match structure:
            case "threshold":
                return max(1, int((eigenvalues < gamma).sum()))
            case "eigengap":
                return size if size <= 2 else 2 + int(np.diff(eigenvalues)[1:].argmax())
            case "fixed":
                return min(branching[layer], size)
        return 1 if structure == "shared" else size

    def choose(layer: int, spectra: list[np.ndarray]) -> tuple[list[int], float | None]:
        threshold = gamma if structure == "threshold" else None
        return [count(layer, eigenvalues) for eigenvalues in spectra], threshold

    return _split_layers(affinity, choose, False, seed)


def automatic_groups(
    affinity: np.ndarray, rare: np.ndarray, most_leaves: int, seed: int
) -> tuple[np.ndarray, list[Spectrum]]:
    """Return layers x labels group numbers by a rule free of scale, and the spectra.

    Branch counts aim to grow geometrically, to one for every few labels. Each layer's threshold
    is the widest gap, near that aim, among the eigenvalues of all its groups' normalised
    Laplacians. A `rare` label follows the other label with which its mean affinity is highest.
    """
    known = np.flatnonzero(~rare)
    leaves = min(max(len(known) / _LABELS_PER_LEAF, 2), most_leaves)

    def choose(layer: int, spectra: list[np.ndarray]) -> tuple[list[int], float | None]:
        pooled = np.append(np.sort(np.concatenate(spectra)), 1.0)
        aim = leaves ** ((layer + 1) / len(affinity))
        most = max(min(round(aim * _GAP_WINDOW), len(known), most_leaves), len(spectra))
        fewest = min(max(round(aim / _GAP_WINDOW), len(spectra)), most)
        total = fewest + int(np.diff(pooled)[fewest - 1 : most].argmax())
        threshold = float(pooled[total - 1 : total + 1].mean())
        # Counted by rank, since unrelated labels give eigenvalues that tie at zero.
        owners = np.repeat(np.arange(len(spectra)), [len(own) - 1 for own in spectra])
        order = np.argsort(np.concatenate([own[1:] for own in spectra]), kind="stable")
        extra = np.bincount(owners[order[: total - len(spectra)]], minlength=len(spectra))
        return (1 + extra).tolist(), threshold

    groups, spectra = _split_layers(affinity[:, known][:, :, known], choose, True, seed)
    leader = affinity.mean(axis=0)[:, known].argmax(axis=1)
    leader[known] = np.arange(len(known))
    return groups[:, leader], spectra


def _split_layers(
    affinity: np.ndarray, choose: Chooser, normalised: bool, seed: int
) -> tuple[np.ndarray, list[Spectrum]]:
    groups = [np.arange(affinity.shape[1])]
    assignments, spectra = np.zeros(affinity.shape[:2], dtype=int), []
    for layer, R in enumerate(affinity):
        solved = [eigh(_laplacian(R[np.ix_(group, group)], normalised)) for group in groups]
        eigenvalues = [values for values, _ in solved]
        counts, threshold = choose(layer, eigenvalues)
        groups = [
            group[part]
            for group, (_, vectors), count in zip(groups, solved, counts, strict=True)
            for part in _cluster(vectors[:, :count], normalised, seed)
        ]
        for number, group in enumerate(groups):
            assignments[layer, group] = number
        spectra.append(
            {"eigenvalues": np.sort(np.concatenate(eigenvalues)), "threshold": threshold}
        )
    return assignments, spectra


def _laplacian(block: np.ndarray, normalised: bool) -> np.ndarray:
    W = block.clip(0).astype(np.float64)
    # A self-loop cancels in the plain Laplacian. In the normalised one it lets a label that is
    # weakly tied to all others split off early.
    np.fill_diagonal(W, 1)
    degrees = W.sum(axis=1)
    L = np.diag(degrees) - W
    return L / np.sqrt(np.outer(degrees, degrees)) if normalised else L


def _cluster(embedding: np.ndarray, normalised: bool, seed: int) -> list[np.ndarray]:
    size, count = embedding.shape
    if count in (1, size):
        return np.array_split(np.arange(size), count)
    if normalised:
        embedding = embedding / np.linalg.norm(embedding, axis=1, keepdims=True).clip(1e-12)
    found = KMeans(count, n_init=10, random_state=seed).fit_predict(embedding)
    return [np.flatnonzero(found == part) for part in dict.fromkeys(found)]
