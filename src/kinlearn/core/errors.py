"""The error for mistakes that a user can put right."""

from collections.abc import Iterable
from importlib.util import find_spec


class InputError(ValueError):
    """The data, a file or a setting cannot be used; the message says why in one line."""


def quote_some(names: Iterable[object], limit: int = 5) -> str:
    """List the first few names for an error message."""
    quoted = [repr(str(name)) for name in names]
    more = f" and {len(quoted) - limit} more" if len(quoted) > limit else ""
    return ", ".join(quoted[:limit]) + more


def require_choice(name: str, value: object, choices: Iterable[object]) -> None:
    """Refuse a setting that is not one of its choices."""
    choices = list(choices)
    if value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")


def require_torch(work: str) -> None:
    """Refuse `work` on an installation that was made without PyTorch."""
    if not (find_spec("torch") and find_spec("transformers")):
        raise InputError(f"{work} needs PyTorch: run pip install . in the clone.")
