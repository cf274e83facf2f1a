"""The metric that does best on held-out rows."""

from kinlearn.metric.bagging import BaggedMMC


class AutoMetric(BaggedMMC):
    """Bagged MMC with automatic sizes."""
