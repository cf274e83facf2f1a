"""Refusing work that cannot fit in memory, before it starts."""

import psutil

from kinlearn.core.errors import InputError


def require_memory(n_bytes: float, advice: str) -> None:
    """Raise `InputError`, ending in `advice`, if the machine has less than `n_bytes` in all."""
    total = psutil.virtual_memory().total
    if n_bytes > total:
        raise InputError(
            f"This needs about {n_bytes / 1e9:,.1f} GB of memory and the machine has "
            f"{total / 1e9:,.1f} GB. {advice}"
        )
