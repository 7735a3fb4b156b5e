"""Charts of a regression: predicted against actual, residuals, lift, and the coverage of quantiles."""

from collections.abc import Iterator

import numpy as np
from matplotlib.colors import LogNorm
from matplotlib.ticker import MaxNLocator

from growboost.metrics.display import printable
from growboost.models import Schema
from growboost.report.band_charts import lift_chart, lorenz_chart
from growboost.report.chart import (
    MAIN,
    MUTED,
    SECOND,
    SHADES,
    Chart,
    Ticks,
    draw_diagonal,
    draw_figures,
    finish,
    new_axes,
)
from growboost.report.groups import group_means
from growboost.serve.analysis.evaluate import Evaluation

TAIL = 0.002  # The share of rows left off each end of an axis, so that outliers do not flatten the rest.


def value_charts(schema: Schema, evaluation: Evaluation) -> Iterator[Chart]:
    y, scores, weight = evaluation.rows.y, evaluation.scores, evaluation.rows.weight
    if schema.quantiles:
        middle = int(np.abs(np.array(schema.quantiles) - 0.5).argmin())
        yield _coverage(schema.quantiles, evaluation.figures["quantiles"])
        yield _coverage_by_prediction(schema.quantiles, y <= scores, scores[:, middle], weight)
        subjects = [(f": quantile {schema.quantiles[middle]:g}", y[:, 0], scores[:, middle])]
    else:
        suffixes = [f": {printable(target)}" for target in schema.targets] if len(schema.targets) > 1 else [""]
        subjects = list(zip(suffixes, y.T, scores.T, strict=True))
    for suffix, actual, predicted in subjects:
        yield _against_actual(suffix, actual, predicted, weight)
        yield _residuals(suffix, actual - predicted, weight)
    if bands := evaluation.figures.get("lift"):
        yield lift_chart(bands)
        yield lorenz_chart(bands, "exposure" if evaluation.figures["by_exposure"] else "rows")


def _against_actual(suffix: str, actual: np.ndarray, predicted: np.ndarray, weight: np.ndarray | None) -> Chart:
    axes = new_axes("Predicted", "Actual")
    low, high = _limits(actual, predicted)
    cells = axes.hexbin(predicted, actual, gridsize=(40, 14), extent=(low, high) * 2, mincnt=1, cmap=SHADES)
    cells.set(norm=LogNorm(1, np.max(np.asarray(cells.get_array()), initial=4)), linewidth=0.2)
    draw_diagonal(axes, low, high)
    axes.plot(*group_means(predicted, actual, weight, 20), "o-", color=SECOND, linewidth=1.5, markersize=3.5)
    axes.set(xlim=(low, high), ylim=(low, high))
    legend = [("Rows (darker is more)", MAIN), ("Mean actual", SECOND), ("Perfect", MUTED)]
    return finish(axes, f"Predicted against actual{suffix}", "The closer to the diagonal, the better.", legend)


def _residuals(suffix: str, missed: np.ndarray, weight: np.ndarray | None) -> Chart:
    axes = new_axes("Actual minus predicted", "Share of rows")
    totals, edges = np.histogram(missed, np.linspace(*_limits(missed), 49), weights=weight)
    axes.stairs(totals / (len(missed) if weight is None else weight.sum()), edges, fill=True, color=MAIN, alpha=0.85)
    axes.axvline(0, color=MUTED, linewidth=1, linestyle="--")
    axes.yaxis.set_major_formatter(Ticks(percent=True))
    caption = f"Right of zero, the model predicted too little. The outer {TAIL:.1%} at each end is not drawn."
    return finish(axes, f"Residuals{suffix}", caption, [("Rows", MAIN), ("No error", MUTED)])


def _coverage(levels: tuple[float, ...], parts: list[dict]) -> Chart:
    axes = new_axes("Quantile", "Rows at or below it")
    draw_diagonal(axes)
    draw_figures(axes, levels, [part["coverage"] for part in parts])
    axes.yaxis.set_major_formatter(Ticks(percent=True))
    legend = [("Observed, with its interval", MAIN), ("Promised", MUTED)]
    return finish(axes, "Quantile coverage", "Each quantile should lie above its own share of the rows.", legend)


def _coverage_by_prediction(
    levels: tuple[float, ...], below: np.ndarray, predicted: np.ndarray, weight: np.ndarray | None
) -> Chart:
    axes = new_axes("Predicted", "Rows at or below each quantile")
    centres, *coverages = group_means(predicted, below, weight, 10)
    for level, coverage in zip(levels, coverages, strict=True):
        axes.axhline(level, color=MUTED, linewidth=1, linestyle="--")
        axes.plot(centres, coverage, "o-", color=MAIN)
    axes.set_ylim(-0.03, 1.03)
    axes.yaxis.set_major_formatter(Ticks(percent=True))
    caption = "Coverage should hold for low and for high predictions alike."
    return finish(axes, "Coverage by prediction", caption, [("Observed", MAIN), ("Promised", MUTED)])


def _limits(*values: np.ndarray) -> tuple[float, float]:
    """Round limits that hold nearly all of each array."""
    ends = np.array([np.quantile(array, [TAIL, 1 - TAIL]) for array in values])
    ticks = MaxNLocator(20).tick_values(ends.min(), ends.max())
    return ticks[0], ticks[-1]
