import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit

from kinlearn.core.products import block_products, lane_blocks
from kinlearn.core.shortlists import best_entries
from kinlearn.multilabel.learners.losses import log_losses


@pytest.mark.parametrize("seed", range(5))
def test_block_products_equal_scipys(seed):
    rng, starts = np.random.default_rng(seed), np.array([0, 32, 33, 50])
    X, W = (
        sparse.random_array(shape, density=0.1 * seed, rng=rng, format="csr", dtype=np.float32)
        for shape in ((30, 40), (40, 50))
    )
    rows, blocks = rng.permutation(30)[:9], rng.integers(3, size=(9, 2))
    found, whole = block_products(X, lane_blocks(W, starts), blocks, rows), (X @ W).toarray()
    for (place, rank), block in np.ndenumerate(blocks):
        own = whole[rows[place], starts[block] : starts[block + 1]]
        assert found[place, rank] == pytest.approx(np.pad(own, (0, 32 - len(own))), abs=1e-5)


@pytest.mark.parametrize("k", [1, 7, 20])
def test_best_entries_are_those_that_sorting_finds(k):
    rng = np.random.default_rng(k)
    values = np.c_[rng.random((6, 20)), -rng.random((6, 5))].astype(np.float32)
    names = rng.permuted(np.tile(np.arange(-1, 24), (6, 1)), axis=1)
    for found, named, own, all_names in zip(
        *best_entries(values, names, k), values, names, strict=True
    ):
        best = np.argsort(-own)[:k]
        assert list(zip(named, found, strict=True)) == sorted(
            zip(all_names[best], own[best], strict=True)
        )


@pytest.mark.parametrize("truth", [0, 1])
def test_the_log_loss_holds_for_extreme_logits(truth):
    logits = np.array([[-500, -31, -3, 0, 3, 31, 500]], dtype=np.float32)
    losses, slopes = log_losses(logits, np.full(logits.shape, truth), False)
    assert losses == pytest.approx((np.logaddexp(0, logits) - truth * logits)[0], abs=1e-5)
    assert slopes == pytest.approx(expit(logits) - truth, abs=1e-6)
