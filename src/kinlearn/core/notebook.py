"""How an estimator shows itself in a notebook."""

from typing import Any


def notebook_html(function: str, shown: object) -> str:
    """Call a function of `kinlearn.report`. This is the one import against the layers."""
    from kinlearn import report  # only notebooks pay for it

    return getattr(report, function)(shown)


class ShowsItself:
    """Once fitted, an estimator displays what it learned in place of its parameters."""

    def _repr_html_(self) -> str:
        from sklearn.exceptions import NotFittedError
        from sklearn.utils import estimator_html_repr

        try:
            return notebook_html("model_html", self)
        except NotFittedError:
            return estimator_html_repr(self)

    def _repr_mimebundle_(self, **kwargs: Any) -> dict[str, str]:
        return {"text/plain": repr(self), "text/html": self._repr_html_()}
