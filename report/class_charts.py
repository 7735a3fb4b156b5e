"""Charts of a classifier: ROC, precision-recall, gains, calibration and the confusion matrix."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from rich.cells import cell_len

from growboost.metrics.averages import ratio
from growboost.metrics.classification import Sweep, class_indices, decide, judged_classes
from growboost.metrics.display import printable, share
from growboost.models import Schema
from growboost.report.band_charts import gains_chart, quantile_calibration
from growboost.report.chart import (
    CHARACTER_WIDTH,
    INK,
    MAIN,
    MUTED,
    PALETTE,
    SECOND,
    SHADES,
    WIDTHS,
    Chart,
    draw_diagonal,
    finish,
    name_rows,
    new_axes,
    share_axes,
)
from growboost.report.groups import group_means
from growboost.serve.analysis.evaluate import Evaluation

MAX_CLASSES = 30
CURVE_POINTS = 160
FEW_FOUND = 0.1  # A share of the positives.


def class_charts(schema: Schema, evaluation: Evaluation) -> Iterator[Chart]:
    actual, scores, weight = class_indices(evaluation.rows.y), evaluation.scores, evaluation.rows.weight
    labels = [printable(label) for label in schema.classes]
    decided = decide(scores, evaluation.figures.get("threshold"), schema.positive)
    commonest = np.sort(np.argsort(-np.bincount(actual, minlength=len(labels)), kind="stable")[:MAX_CLASSES])
    drawn = [int(index) for index in commonest if index in judged_classes(len(labels), schema.positive)]
    yield from _curves(drawn, labels, actual, decided, evaluation)
    if len(labels) == 2:
        yield gains_chart(evaluation.figures["gains"])
        yield quantile_calibration(evaluation.figures["gains"])
    else:
        yield _calibration(scores.max(axis=1), actual == decided, weight)
    remark = ""
    if len(labels) == 2 and (threshold := _telling_threshold(evaluation.figures)):
        decided = decide(scores, threshold, schema.positive)
        remark = f" The threshold in use finds few positives, so this is at {threshold:g}, where F1 is highest."
    yield _confusion(commonest, labels, actual, decided, weight, remark)


def _telling_threshold(figures: dict[str, Any]) -> float | None:
    """Where positives are too rare to be the likelier class, a threshold at which some are flagged."""
    best = max(figures["thresholds"], key=lambda row: row["f1"] or 0)
    is_silent = (figures["metrics"]["recall"]["value"] or 0) < FEW_FOUND < (best["recall"] or 0)
    return best["threshold"] if is_silent else None


def _curves(
    drawn: list[int], labels: list[str], actual: np.ndarray, decided: np.ndarray, evaluation: Evaluation
) -> Iterator[Chart]:
    roc, precision_recall = share_axes("False positive rate", "Recall"), share_axes("Recall", "Precision")
    weight, few = evaluation.rows.weight, len(drawn) <= len(PALETTE)
    for position, index in enumerate(drawn):
        tally = Sweep.of(actual == index, evaluation.scores[:, index], weight).tally
        false_rate, recall, precision = tally.false_positive_rate(), tally.recall(), tally.precision()
        # Even steps along the ROC curve's length, so that its bend keeps its shape.
        along = np.nan_to_num(false_rate) + np.nan_to_num(recall)
        points = np.unique(np.searchsorted(along, np.linspace(0, along[-1], CURVE_POINTS)))
        style = {"color": PALETTE[position]} if few else {"color": MAIN, "alpha": 0.4, "linewidth": 1.2}
        roc.plot([0, *false_rate[points]], [0, *recall[points]], **style)
        found = points[recall[points] > 0]
        if len(found):
            precision_recall.plot([0, *recall[found]], precision[[found[0], *found]], **style)
    legend = list(zip((labels[index] for index in drawn), PALETTE, strict=False))
    if not few:
        which = "each class" if len(drawn) == len(labels) else f"each of the {len(drawn)} commonest classes"
        legend = [(f"One line for {which} against the rest", MAIN)]
    draw_diagonal(roc)
    if len(labels) == 2:
        flagged = decided == drawn[0]
        # Its first step is the flagged rows, its last all rows.
        used = Sweep.of(actual == drawn[0], flagged.astype(float), weight).tally
        if flagged.any():
            roc.plot(used.false_positive_rate()[0], used.recall()[0], "o", color=SECOND, markersize=8)
            precision_recall.plot(used.recall()[0], used.precision()[0], "o", color=SECOND, markersize=8)
            legend.append(("Threshold in use", SECOND))
        precision_recall.axhline(used.precision()[-1], color=MUTED, linewidth=1, linestyle="--")
    chance = [*legend, ("Chance", MUTED)]
    yield finish(roc, "ROC curve", "How many positives are found for each share of false alarms.", chance)
    caption = "How many flagged rows are right, as more of the positives are found."
    yield finish(precision_recall, "Precision and recall", caption, chance if len(labels) == 2 else legend)


def _calibration(probability: np.ndarray, happened: np.ndarray, weight: np.ndarray | None) -> Chart:
    axes = share_axes("Highest probability", "Accuracy")
    means = group_means(probability, happened, weight)
    top = min(1, 1.15 * means.max(initial=0)) or 1
    draw_diagonal(axes, 0, top)
    axes.plot(*means, "o-", color=MAIN)
    axes.set(xlim=(-0.02 * top, 1.02 * top), ylim=(-0.02 * top, 1.02 * top))
    caption = "On the diagonal, a probability can be taken at its word."
    return finish(axes, "Calibration", caption, [("Groups of similar probability", MAIN), ("Perfect", MUTED)])


def _confusion(
    shown: np.ndarray,
    labels: list[str],
    actual: np.ndarray,
    decided: np.ndarray,
    weight: np.ndarray | None,
    remark: str,
) -> Chart:
    position = np.full(len(labels), len(shown))  # One further row and column gather the classes that are not shown.
    position[shown] = np.arange(len(shown))
    side = len(shown) + 1
    totals = np.bincount(position[actual] * side + position[decided], weight, side**2).reshape(side, side)
    shares = np.nan_to_num(ratio(totals, totals.sum(axis=1, keepdims=True)))[:-1, :-1]

    size = "half" if len(shown) <= 8 else "full"
    axes = new_axes("Predicted", "Actual", size=size, height=300 if size == "half" else 60 + 23 * len(shown))
    names = headings = [labels[index] for index in shown]
    if max(map(cell_len, names)) * CHARACTER_WIDTH > 0.6 * WIDTHS[size] / len(shown):
        headings = [str(number) for number in range(1, side)]
        names = [f"{name} ({heading})" for name, heading in zip(names, headings, strict=True)]
    name_rows(axes, names, 22 if size == "half" else 36)
    axes.set_xticks(range(len(shown)), headings, color=INK)
    axes.grid(False)
    axes.spines["bottom"].set_visible(False)
    colours = SHADES.with_extremes(under="#f8fafc")
    edges = np.arange(side) - 0.5
    axes.pcolormesh(edges, edges, shares, cmap=colours, vmin=1e-12, vmax=1, edgecolor="white", linewidth=1.5)
    for (row, column), value in np.ndenumerate(shares):
        text = f"{share(value)} ({totals[row, column]:,.0f})" if len(shown) == 2 else f"{value:.0%}"
        if text != "0%":
            colour = "white" if value > 0.45 else INK
            axes.text(column, row, text, ha="center", va="center", color=colour, size=13 if len(shown) == 2 else 10)
    caption = "Where the rows of each actual class went, as shares of that class." + remark
    if len(shown) < len(labels):
        caption += f" Only the {len(shown)} commonest classes are drawn."
    return finish(axes, "Confusion matrix", caption)
