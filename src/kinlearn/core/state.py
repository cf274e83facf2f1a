"""Fitted objects as plain values, so that saving needs no pickle and a failed fit harms nothing."""

import copy
import functools
import inspect
from collections.abc import Callable
from typing import Any, ClassVar, Self, TypeVar, cast

import numpy as np

from kinlearn.core.errors import quote_some

Fit = TypeVar("Fit", bound=Callable[..., Any])


class Stateful:
    """An object that is fully described by its constructor arguments and `_saved` attributes.

    A model file knows a class by its `_tag` alone. Once released, a tag and its fields change
    only with the format's version.
    """

    _tag: ClassVar[str]
    _saved: ClassVar[tuple[str, ...]] = ()

    def export_state(self) -> dict[str, Any]:
        """Return the constructor arguments and the `_saved` attributes."""
        fields = {name: getattr(self, name) for name in (*self._parameter_names(), *self._saved)}
        if isinstance(fields.get("random_state"), np.random.RandomState | np.random.Generator):
            fields["random_state"] = None  # a spent generator says nothing about the model
        return fields

    @classmethod
    def from_state(cls, fields: dict[str, Any]) -> Self:
        """Rebuild an object from `export_state`'s answer, which must be whole."""
        parameters = cls._parameter_names()
        expected = {*parameters, *cls._saved}
        if missing := sorted(expected - fields.keys()):
            raise ValueError(f"{cls._tag!r} lacks the field {quote_some(missing)}")
        if unknown := sorted(fields.keys() - expected):
            raise ValueError(f"{cls._tag!r} has the unknown field {quote_some(unknown)}")
        rebuilt = cls(**{name: fields[name] for name in parameters})
        for name in cls._saved:
            setattr(rebuilt, name, fields[name])
        return rebuilt

    def __getstate__(self) -> Any:
        """Copy no caches: some cannot be pickled, and kernels cannot use one mapped read-only."""
        state: Any = super().__getstate__() or {}
        return {name: value for name, value in state.items() if not _is_cache(self, name)}

    @classmethod
    def _parameter_names(cls) -> list[str]:
        return list(inspect.signature(cls).parameters)


def _is_cache(owner: object, name: str) -> bool:
    return isinstance(getattr(type(owner), name, None), functools.cached_property)


def all_or_nothing(fit: Fit) -> Fit:
    """Run `fit` on an unfitted copy, which replaces the estimator's state only if it succeeds."""

    @functools.wraps(fit)
    def fit_a_copy(self: Any, *arguments: Any, **settings: Any) -> Any:
        fresh = copy.copy(self)  # without its caches
        for name in list(vars(fresh)):
            if name.endswith("_"):
                delattr(fresh, name)
        fit(fresh, *arguments, **settings)
        self.__dict__ = vars(fresh)
        return self

    return cast(Fit, fit_a_copy)
