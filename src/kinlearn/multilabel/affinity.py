"""How alike labels are at each layer: a layers x labels x labels array of correlations."""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import numpy as np
from scipy.stats import rankdata

from kinlearn.core.parallel import run_parallel
from kinlearn.features.training import Training
from kinlearn.multilabel.network import BranchedNetwork
from kinlearn.multilabel.rows import TrainingRows
from kinlearn.multilabel.training import PER_LABEL, train

_PROBE_ROWS = 300
# He's variance presumes inputs of mean square 1. For rows of length 1 the start is so faint that
# the first steps erase it, and all networks see alike; at full strength it drowns what they learn.
_START = 0.3
_MOST_SCORED_ROWS = 20_000
_WIDEST_REACH, _NARROWEST_REACH = 12.0, 3.0  # rows a label responds to, per row that has it


def score_affinity(logits: np.ndarray, Y: np.ndarray, depth: int) -> np.ndarray:
    """Correlate the labels' responses to the rows, given out-of-fold base logits.

    A label responds to a row by as much as its logit passes a level. The level rises with depth,
    so early layers compare broad subject areas and late ones the rows that labels share or are
    confused on. A label responds only to rows near its own, however rare it is; the great mass of
    rows that all rare labels reject alike cannot make them look related.
    """
    shares = (Y.sum(axis=0) + 1) / (len(Y) + 1)
    logits = logits[:: 1 + len(Y) // _MOST_SCORED_ROWS].T
    ascending = np.sort(logits, axis=1)
    layers = []
    for reach in np.geomspace(_NARROWEST_REACH, _WIDEST_REACH, depth)[::-1]:
        responding = shares * reach / (1 + shares * reach)
        places = ((1 - responding) * (logits.shape[1] - 1)).astype(int)
        levels = np.take_along_axis(ascending, places[:, None], axis=1)
        layers.append(correlate((logits - levels).clip(0)))
    return np.stack(layers)


def network_affinity(
    examples: TrainingRows, widths: Sequence[int], device: str, seed: int, n_jobs: int | None
) -> np.ndarray:
    """Train one network per label, and compare how they represent the same held-out rows."""
    rng = np.random.default_rng(seed)
    probe = rng.permutation(np.flatnonzero(examples.folds == 0))[:_PROBE_ROWS]
    seeds = np.random.SeedSequence(seed).generate_state(examples.Y.shape[1]).tolist()
    light = replace(examples, X=None, source=cast(Training, None))  # all that a cluster needs
    shared = (examples.X, examples.Y, light, probe, widths, device)
    tasks = [(*shared, label, own_seed) for label, own_seed in enumerate(seeds)]
    ranks = run_parallel(_train_one_label, tasks, n_jobs, "Per-label networks")
    return np.stack([correlate(np.stack(layer)) for layer in zip(*ranks, strict=True)])


def similarity_ranks(activations: np.ndarray) -> np.ndarray:
    """Rank the correlations of all pairs of rows; correlating such ranks is Spearman's method."""
    pairs = correlate(activations)[np.triu_indices(len(activations), k=1)]
    return rankdata(pairs).astype(np.float32)


def correlate(rows: np.ndarray) -> np.ndarray:
    """Return the Pearson correlations of the rows, with 0 for a constant row."""
    if not rows.size:
        return np.eye(len(rows))
    centred = rows - rows.mean(axis=1, keepdims=True, dtype=np.float64)
    centred /= np.linalg.norm(centred, axis=1, keepdims=True).clip(1e-12)
    correlations = (centred @ centred.T).clip(-1, 1)
    np.fill_diagonal(correlations, 1)
    return correlations


def _train_one_label(
    X: np.ndarray,
    Y: np.ndarray,
    examples: TrainingRows,
    probe: np.ndarray,
    widths: Sequence[int],
    device: str,
    label: int,
    seed: int,
) -> list[np.ndarray]:
    chain = np.zeros((len(widths), 1), dtype=int)
    rng = np.random.default_rng(seed)
    network = BranchedNetwork().initialise(chain, widths, X.shape[1], 1, 0, rng)
    network.weights_["w0"] *= _START / np.sqrt((X * X).mean()).clip(_START / 1000, _START)
    own = replace(examples, X=X, Y=Y[:, [label]], exclusive=False)
    train(network, own, PER_LABEL, device, seed, finish=False)
    return [similarity_ranks(layer[0]) for layer in network.activations(X[probe])]
