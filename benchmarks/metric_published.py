"""The published comparison of MMC and bagged MMC, at the published sizes."""

from functools import partial

import numpy as np
from harness import best_time, options, print_table
from metric_data import PUBLISHED_BAGS, mean_and_error, seeds, split, three_nn_error
from sklearn.preprocessing import StandardScaler

import kinlearn as kl
from kinlearn.metric.bagging import solve_members


def slowest_member(bagged, X, y):
    """Seconds for the slowest member, each solved alone as if on a machine of its own."""
    rows = StandardScaler().fit_transform(X)
    times = []
    for sample, columns in zip(
        bagged.estimators_samples_, bagged.estimators_features_, strict=True
    ):
        sample = sample[np.argsort(y[sample], kind="stable")][None]
        times.append(best_time(partial(solve_members, rows, sample, y[sample], columns[None])))
    return max(times)


def main(data):
    times, errors = [], []
    for name, sizes in PUBLISHED_BAGS.items():
        parts = [split(data, name, seed) for seed in seeds(name)]
        X, y = parts[0][:2]
        exact, bagged = kl.MMC().fit(X, y), kl.BaggedMMC(**sizes, random_state=0).fit(X, y)
        seconds = [best_time(partial(model.fit, X, y)) for model in (exact, bagged)]
        seconds.append(slowest_member(bagged, X, y))
        shape = f"{len(y)} / {len(parts[0].y_test)}"
        times.append([name, shape, *sizes.values(), *(f"{value:.4f}" for value in seconds)])
        found = [
            [
                three_nn_error(model.fit(part.X, part.y), part)
                for model in (StandardScaler(), kl.MMC(), kl.BaggedMMC(**sizes, random_state=seed))
            ]
            for seed, part in enumerate(parts)
        ]
        errors.append([name, *map(mean_and_error, np.transpose(found))])
    header = ["data", "train / test", "N'", "d'", "b", "MMC", "bagged, total", "slowest member"]
    print_table("Seconds to fit", header, times)
    print_table("3-NN test error", ["data", "Euclidean", "MMC", "bagged MMC"], errors)


if __name__ == "__main__":
    main(options(__doc__).parse_args().data)
