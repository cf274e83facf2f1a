"""What all plots share: the figure class, the style, colours and room for names."""

import colorsys
import functools
import io
import re
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any, ParamSpec

import numpy as np
from matplotlib import font_manager, rc_context
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, to_hex
from matplotlib.figure import Figure
from rich.cells import cell_len

from kinlearn.report.wording import shorten

Arguments = ParamSpec("Arguments")

INK, MUTED, FAINT, GREY = "#1c2433", "#5d6879", "#e4e8ee", "#aab2bf"
# Dark enough to serve as text on white.
PALETTE = (
    *("#2563c9", "#d1580b", "#12866b", "#c02a6b", "#7a4bc4", "#967200"),
    *("#0b85a8", "#c62f2f", "#54860f", "#86553a", "#b33fb8", "#33477a"),
)
SHADES = LinearSegmentedColormap.from_list("shades", ["#f8fafd", "#9cc3f0", PALETTE[0], "#0c1f4d"])

_MOST_TICKS = 28
_CJK_FONTS = (
    *("Noto Sans CJK JP", "Noto Sans JP", "Hiragino Sans", "Yu Gothic", "Meiryo", "IPAexGothic"),
    *("Microsoft YaHei", "PingFang SC", "Malgun Gothic", "Arial Unicode MS"),
)
_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "text.parse_math": False,  # "$5 to $10" is a label, not a formula
    "text.usetex": False,
    "text.color": INK,
    "axes.edgecolor": GREY,
    "axes.labelcolor": MUTED,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "grid.color": FAINT,
    "legend.frameon": False,
    **{f"{axis}tick.color": GREY for axis in "xy"},
    **{f"{axis}tick.labelcolor": MUTED for axis in "xy"},
}


class Chart(Figure):
    """A Matplotlib figure that shows itself in a notebook and leaves pyplot's state alone."""

    def to_svg(self) -> str:
        """Return SVG whose text the viewer draws, so that no script needs a font here."""
        stream = io.StringIO()
        metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        with (
            rc_context({"svg.fonttype": "none", "svg.hashsalt": "kinlearn"}),
            warnings.catch_warnings(),
        ):
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")
            self.savefig(stream, format="svg", metadata=metadata, dpi=200)
        svg = stream.getvalue()
        fonts = r"\1font-family: system-ui, 'Segoe UI', Helvetica, Arial, sans-serif"
        return re.sub(r'(<text style="[^"]*)font-family: [^;"]*', fonts, svg[svg.index("<svg") :])

    _repr_svg_ = to_svg


def styled(plot: Callable[Arguments, Chart]) -> Callable[Arguments, Chart]:
    """Run a plotting function in our style, with installed CJK fonts as fallbacks."""

    @functools.wraps(plot)
    def in_style(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Chart:
        installed = set(font_manager.get_font_names())
        fonts = ["DejaVu Sans", *(name for name in _CJK_FONTS if name in installed)]
        with rc_context(_STYLE | {"font.family": fonts}):
            return plot(*arguments, **keywords)

    return in_style


def new_chart(width: float = 4.6, height: float = 2.9) -> tuple[Chart, Axes]:
    """Return a figure with one pair of axes; the default size is legible on a phone."""
    chart = Chart(figsize=(width, height), layout="constrained")
    return chart, chart.add_subplot()


def colours(count: int) -> list[str]:
    """Return so many distinct colours."""
    hues = np.arange(max(0, count - len(PALETTE))) * 0.618 % 1
    return [*PALETTE[:count], *(to_hex(colorsys.hls_to_rgb(hue, 0.4, 0.5)) for hue in hues)]


def widest(texts: Iterable[str], size: float) -> float:
    """Estimate, generously, the inches that the longest text needs at a font size in points."""
    return max(map(cell_len, texts)) * 0.58 * size / 72


def name_cells(axes: Axes, names: Sequence[Any], priority: np.ndarray) -> None:
    """Name a square matrix's rows and columns; if not all fit, those of highest `priority`."""
    ticks: list[int] = []
    for place in np.argsort(-priority, kind="stable"):
        if all(abs(place - tick) >= len(names) / _MOST_TICKS for tick in ticks):
            ticks.append(place)
    texts = [shorten(names[tick], 18) for tick in ticks]
    upright = widest(texts, 8) < 3 / len(names)
    slant: Any = {} if upright else {"rotation": 90, "ha": "right", "va": "center"}
    axes.set_xticks(ticks, texts, size=8, rotation_mode="anchor", **slant)
    axes.set_yticks(ticks, texts, size=8)
    axes.tick_params(length=2, pad=2)
    axes.spines[:].set_visible(False)
