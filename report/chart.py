"""The charts' shared look, and a matplotlib figure as inline SVG.

Text stays text in the SVG, so the browser draws it, in any script that it has a font for.
"""

import io
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import matplotlib.style
import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import Formatter, MaxNLocator
from rich.cells import cell_len, chop_cells

from growboost.metrics.display import printable

MAIN, SECOND, MUTED, INK = "#0f766e", "#ea580c", "#94a3b8", "#334155"
PALETTE = (MAIN, SECOND, "#4f46e5", "#db2777", "#ca8a04", "#0284c7")
SHADES = LinearSegmentedColormap.from_list("shades", ["#e3f4f1", "#6cc4b8", MAIN, "#0a3d3a"])

WIDTHS = {"third": 320, "half": 500, "full": 1060}  # In points, which the page shows at about one pixel each.
CHARACTER_WIDTH = 7

_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "growboost",  # The same input gives the same page.
    "text.parse_math": False,
    "font.family": "DejaVu Sans",
    "font.size": 12,
    "axes.axisbelow": True,
    "axes.edgecolor": "#cbd5e1",
    "axes.grid": True,
    "axes.labelcolor": INK,
    "axes.labelpad": 7,
    "axes.spines.left": False,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "grid.color": "#edf1f5",
    "lines.linewidth": 2,
    "lines.markersize": 5,
    **{f"{axis}tick.{kind}.size": 0 for axis in "xy" for kind in ("major", "minor")},
    **{f"{axis}tick.major.pad": 6 for axis in "xy"},
    **{f"{axis}tick.labelcolor": "#556377" for axis in "xy"},
}

Legend = Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Chart:
    """`legend` pairs each label with its colour; the page sets it as text, where long labels can wrap."""

    title: str
    caption: str
    svg: Markup
    size: str
    legend: Legend


@contextmanager
def chart_style() -> Iterator[None]:
    """Charts are drawn inside this block, whatever the user's own matplotlib settings."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # Those fonts only measure the text.
        yield


def new_axes(x_label: str = "", y_label: str = "", *, size: str = "half", height: float = 300) -> Axes:
    axes = Figure(figsize=(WIDTHS[size] / 72, height / 72), label=size).add_subplot(xlabel=x_label, ylabel=y_label)
    for axis, n_ticks in ((axes.xaxis, 4 if size == "third" else 6), (axes.yaxis, 5 if size == "third" else 7)):
        axis.set_major_locator(MaxNLocator(n_ticks, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(Ticks())
    return axes


def share_axes(x_label: str, y_label: str) -> Axes:
    axes = new_axes(x_label, y_label)
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    axes.xaxis.set_major_formatter(Ticks(percent=True))
    axes.yaxis.set_major_formatter(Ticks(percent=True))
    return axes


def draw_figures(axes: Axes, x: Sequence[float] | np.ndarray, figures: Sequence[dict], style: str = "o") -> None:
    """Draw each figure's value, with whiskers over its interval."""
    value, low, high = (np.array([figure[key] for figure in figures], float) for key in ("value", "low", "high"))
    axes.errorbar(x, value, [value - low, high - value], fmt=style, color=MAIN, capsize=3, elinewidth=1.2)


def name_rows(axes: Axes, names: Sequence[object], width: int) -> None:
    """Label positions 0, 1, 2 and on down the y axis."""
    axes.set_yticks(range(len(names)), [shorten(name, width) for name in names], color=INK)
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.grid(False, axis="y")


def count_along_x(axes: Axes) -> None:
    axes.xaxis.set_major_locator(MaxNLocator(8, steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))


def draw_diagonal(axes: Axes, low: float = 0, high: float = 1) -> None:
    axes.plot([low, high], [low, high], color=MUTED, linewidth=1, linestyle="--")


def finish(axes: Axes, title: str, caption: str = "", legend: Legend = ()) -> Chart:
    figure = axes.get_figure(root=True)
    assert figure is not None
    width, height = figure.get_size_inches() * 72
    labels = axes.yaxis.get_major_formatter().format_ticks(list(axes.get_yticks()))
    left = 12 + CHARACTER_WIDTH * max(map(cell_len, labels), default=0) + (22 if axes.get_ylabel() else 0)
    bottom = 46 if axes.get_xlabel() else 26
    figure.subplots_adjust(
        left=min(left / width, 0.6), right=1 - 18 / width, bottom=bottom / height, top=1 - 8 / height
    )
    buffer = io.StringIO()
    FigureCanvasSVG(figure).print_svg(buffer, metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    # Matplotlib has escaped the text. Its groups' ids would repeat from chart to chart, and nothing refers to them.
    body = re.sub(r'<g id="[^"]*"', "<g", buffer.getvalue().partition("<svg")[2].partition(">")[2])
    opening = Markup('<svg role="img" aria-label="{}" viewBox="0 0 {:g} {:g}">').format(title, width, height)
    return Chart(title, caption, opening + Markup(re.sub(r"\n\s*", "", body)), str(figure.get_label()), legend)


def shorten(name: object, width: int) -> str:
    """At most `width` narrow characters. The middle goes, since long names often differ only at one end."""
    text = printable(name)
    if cell_len(text) <= width:
        return text
    tail = width // 3
    return chop_cells(text, width - tail - 1)[0] + "…" + chop_cells(text[::-1], tail)[0][::-1]


class Ticks(Formatter):
    """Numbers with no needless digit, and one suffix for the whole axis where they are large."""

    def __init__(self, *, percent: bool = False) -> None:
        self._percent = percent

    def __call__(self, x: float, pos: int | None = None) -> str:
        if self._percent:
            return f"{round(100 * x, 10):zg}%"
        largest = max(map(abs, self.axis.get_view_interval())) if self.axis else 0
        for unit, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
            if x and max(unit, 1e4) <= largest < 1000 * unit and abs(x) >= unit / 10:
                return f"{x / unit:.10g}{suffix}"
        return f"{x:z.10g}"
