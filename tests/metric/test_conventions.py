from sklearn.utils.estimator_checks import parametrize_with_checks

import kinlearn as kl

ESTIMATORS = [
    kl.MMC(),
    kl.MMC(diagonal=True),
    kl.BaggedMMC(10, 30, 3),
    kl.AutoMetric(n_jobs=1),
    kl.MetricKNN(kl.MMC()),
]


@parametrize_with_checks(ESTIMATORS)
def test_scikit_learn_checks(estimator, check):
    check(estimator)
