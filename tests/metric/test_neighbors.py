import numpy as np
import pytest
from scipy.spatial.distance import cdist
from threadpoolctl import threadpool_info, threadpool_limits

from kinlearn.core.blas import single_threaded_blas
from kinlearn.metric import neighbors
from kinlearn.metric.neighbors import NeighborIndex


@pytest.mark.parametrize("apart", [0, 1e6], ids=["one cloud", "clouds too far apart for float32"])
@pytest.mark.parametrize(("n_rows", "width"), [(9, 3), (2500, 2), (2500, 20)])
def test_search_is_exact(n_rows, width, apart, monkeypatch):
    monkeypatch.setattr(neighbors, "_TASK_PAIRS", (1, 1))
    monkeypatch.setattr(neighbors, "_REFERENCES", 1024)
    rng = np.random.default_rng(0)
    references, queries = (
        rng.standard_normal((n, width)) + apart * (np.arange(n) % 2)[:, None] for n in (n_rows, 300)
    )
    distances, found = NeighborIndex(references).query(queries, 4, n_jobs=2)
    expected = cdist(queries, references)
    np.testing.assert_array_equal(found, expected.argsort(axis=1)[:, :4])
    np.testing.assert_allclose(distances, np.sort(expected)[:, :4])


@pytest.mark.parametrize("seed", range(12))
def test_of_equally_near_rows_the_first_wins_for_any_count(seed, monkeypatch):
    monkeypatch.setattr(neighbors, "_REFERENCES", 128)
    rng = np.random.default_rng(seed)
    rows = rng.integers(2, size=(rng.integers(1, 700), 16)) * (rng.random(16) < seed / 8)
    k = int(rng.integers(1, len(rows) + 1)) if seed % 2 else min(3, len(rows))
    found = NeighborIndex(rows.astype(float)).query(rows[:50], k)[1]
    np.testing.assert_array_equal(found, cdist(rows[:50], rows).argsort(kind="stable")[:, :k])


def test_overlapping_limits_on_blas_end_with_the_last_of_them():
    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    with threadpool_limits(2, "blas"):
        first, second, before = single_threaded_blas(), single_threaded_blas(), threads()
        first.__enter__(), second.__enter__(), first.__exit__(None, None, None)
        assert threads() <= {1}
        second.__exit__(None, None, None)
        assert threads() == before
