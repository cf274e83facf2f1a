"""How kinlearn compiles its kernels."""

from collections.abc import Callable
from typing import Any

from numba import njit

# Serial and nogil, to run under joblib's threads: Numba's own parallel mode resets torch's
# thread count and kills forked children. The fastmath flags leave infinities meaningful.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "fastmath": {"reassoc", "contract", "arcp", "nsz", "afn"},
    "error_model": "numpy",
    # A kernel that stays a call in another rounds differently when fresh and when cached.
    "inline": "always",
}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile `function` on first call, keeping the machine code on disk where possible."""
    try:
        return njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # no cache folder is writable
        return njit(**_OPTIONS)(function)
