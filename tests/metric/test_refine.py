import numpy as np
from scipy.optimize import approx_fprime
from scipy.spatial.distance import cdist

from kinlearn.metric.refine import Sample, loss_gradient


def test_gradient_matches_the_stated_loss():
    rng = np.random.default_rng(0)
    Z, y = 0.4 * rng.standard_normal((140, 2)), rng.integers(3, size=140)
    groups, weights = np.arange(140) // 2, rng.random(140)

    def loss(flat):
        points = flat.reshape(Z.shape)
        picks = (1 + cdist(points, points, "sqeuclidean")) ** -8 * (groups[:, None] != groups)
        chance = (picks * (y[:, None] == y)).sum(axis=1) / picks.sum(axis=1)
        return -(weights * np.log(0.1 + chance))[:128].sum()

    batch = Sample(Z, np.eye(3, dtype=bool)[y], groups.astype("i4"), weights.astype("f4"))
    gradient = 16 * loss_gradient(Z.astype("f4"), batch, rng)
    np.testing.assert_allclose(gradient.ravel(), approx_fprime(Z.ravel(), loss), atol=1e-3)
