"""Charts of the rows in bands of falling score: gains and calibration for two classes, and lift for amounts."""

from typing import Any

import numpy as np
from matplotlib.ticker import NullLocator

from growboost.report.chart import (
    MAIN,
    MUTED,
    SECOND,
    Chart,
    Ticks,
    count_along_x,
    draw_diagonal,
    draw_figures,
    finish,
    new_axes,
    share_axes,
)

SKEWED = 10  # Where the axes reach this many times the middle band's probability, plain ones would heap the bands up.

Bands = list[dict[str, Any]]


def gains_chart(bands: Bands) -> Chart:
    caption = "The share of the positives that is found by working down from the highest score."
    return _cumulative(bands, "Gains", "Share of rows, highest scores first", "Positives found", caption)


def lorenz_chart(bands: Bands, unit: str) -> Chart:
    caption = "The Gini index is twice the area between this curve and the diagonal."
    return _cumulative(bands, "Lorenz curve", f"Share of {unit}, highest first", "Share of the actual total", caption)


def quantile_calibration(bands: Bands) -> Chart:
    axes, predicted = share_axes("Predicted probability", "Actual rate"), _values(bands, "predicted_rate")
    rates = [band["actual_rate"] for band in bands]
    top = min(1, 1.1 * max(predicted.max(), *(rate["high"] or rate["value"] or 0 for rate in rates))) or 1
    caption = "On the diagonal, a probability can be taken at its word."
    draw_diagonal(axes, 0, top)
    draw_figures(axes, predicted, rates)
    if 0 < SKEWED * np.median(predicted) < top:
        # The axes are logarithmic down to about the middle probability, and leave room for a rate of 0 below it.
        linear = 10 ** np.floor(np.log10(max(np.median(predicted), top / 1e4)))
        axes.set_xscale("symlog", linthresh=linear, linscale=0.5)
        axes.set_yscale("symlog", linthresh=linear, linscale=0.5)
        ticks = [0, *linear * 10 ** np.arange(np.log10(top / linear) + 1e-9)]
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_ticks(ticks)
            axis.set_minor_locator(NullLocator())
            axis.set_major_formatter(Ticks(percent=True))
        limits, caption = (-linear / 5, 1.3 * top), caption + " The axes are logarithmic."
    else:
        limits = (-0.02 * top, 1.02 * top)
    axes.set(xlim=limits, ylim=limits)
    return finish(axes, "Calibration", caption, [("Quantiles of the score, with intervals", MAIN), ("Perfect", MUTED)])


def lift_chart(bands: Bands) -> Chart:
    axes, places = new_axes("Band, highest predictions first", "Mean"), np.arange(len(bands)) + 1
    axes.plot(places, _values(bands, "predicted_mean"), "o-", color=SECOND, linewidth=1.5, markersize=3.5)
    draw_figures(axes, places, [band["actual_mean"] for band in bands])
    count_along_x(axes)
    caption = "The steeper the fall, the better the model tells high from low."
    return finish(axes, "Lift by decile", caption, [("Actual, with its interval", MAIN), ("Predicted", SECOND)])


def _cumulative(bands: Bands, title: str, x_label: str, y_label: str, caption: str) -> Chart:
    axes, depths = share_axes(x_label, y_label), [0, *(band["depth"] for band in bands)]
    draw_diagonal(axes)
    found, low, high = (np.append(0, _values(bands, "found", key)) for key in ("value", "low", "high"))
    axes.fill_between(depths, low, high, color=MAIN, alpha=0.15, linewidth=0)
    axes.plot(depths, found, "o-", color=MAIN, markersize=4)
    return finish(axes, title, caption, [("Model, with its interval", MAIN), ("Chance", MUTED)])


def _values(bands: Bands, name: str, key: str = "value") -> np.ndarray:
    return np.array([band[name][key] for band in bands], float)
