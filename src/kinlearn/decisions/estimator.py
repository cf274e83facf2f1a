"""A classifier as a scikit-learn estimator."""

from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils import Tags

from kinlearn.core.notebook import ShowsItself
from kinlearn.decisions.classifier import Classifier


class Estimator(Classifier, ShowsItself, TransformerMixin, ClassifierMixin, BaseEstimator):
    """Apart from `Classifier`, because importing scikit-learn takes longer than most answers."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags
