"""Numbers and names as a reader should see them."""

import re
from typing import Any

from rich.cells import cell_len, set_cell_size

from kinlearn.core.writing import printable

_NOT_XML = re.compile("[\ud800-\udfff\ufffe\uffff]")


def legible(text: str) -> str:
    """Spell out the characters that a page or an SVG cannot hold."""
    return _NOT_XML.sub(lambda match: ascii(match[0])[1:-1], printable(text))


def shorten(name: Any, cells: int = 24) -> str:
    """Return a name on one line, cut to a width in which a CJK character counts double."""
    text = legible(" ".join(str(name).split()))
    if cell_len(text) <= cells:
        return text
    tail = set_cell_size(text[::-1], cells // 3)[::-1]  # long names often differ only at the end
    return f"{set_cell_size(text, cells - cells // 3 - 1).rstrip()}…{tail.lstrip()}"


def counted(number: int, noun: str) -> str:
    """Return "1 row", "2,000 rows" or "3 classes"."""
    return f"{number:,} {noun}{'' if number == 1 else 'es' if noun.endswith('s') else 's'}"


def percent(share: float, decimals: int = 1) -> str:
    """Return a share as a percentage that is 0% or 100% only if the share is."""
    step = 10.0 ** -(decimals + 2)
    if 0 < share < step / 2 or 1 - step / 2 <= share < 1:
        return f"under {step:.{decimals}%}" if share < 0.5 else f"over {1 - step:.{decimals}%}"
    return f"{share:.{decimals}%}"
