"""Charts of what the model reads: each column's importance, and the effect curves of the top ones."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import FuncFormatter, MultipleLocator, NullLocator

from growboost.metrics.display import number, printable, share
from growboost.metrics.text_tables import importance_table
from growboost.report.chart import INK, MAIN, PALETTE, Chart, Ticks, finish, name_rows, new_axes
from growboost.report.effects import Effect, column_effect
from growboost.serve import Predictor
from growboost.serve.analysis.sample import LabelledRows

MAX_BARS = 15
MAX_EFFECTS = 6
MAX_LINES = 4
LOG_AXIS_RATIO = 300


def importance_chart(importance: dict[str, Any]) -> Chart:
    table, columns = importance_table(importance), importance["columns"][:MAX_BARS]
    losses, spreads = (np.array([column[key] or 0.0 for column in columns]) for key in ("loss", "spread"))
    axes = new_axes(table.header[1], size="full", height=60 + 25 * len(columns))
    whiskers = {"ecolor": INK, "elinewidth": 1, "capsize": 3}
    axes.barh(range(len(columns)), losses, 0.66, xerr=spreads, color=MAIN, alpha=0.85, error_kw=whiskers)
    for row, (loss, spread) in enumerate(zip(losses, spreads, strict=True)):
        end = (max(loss + spread, 0), row)
        axes.annotate(number(loss), end, (8, 0), textcoords="offset points", va="center", color=INK, size=11)
    axes.margins(x=0.08)
    name_rows(axes, [column["name"] for column in columns], 44)
    caption = table.note + " Columns that say the same thing stand in for each other, so each may look small."
    if len(columns) < len(importance["columns"]):
        caption += f" The top {len(columns)} are drawn."
    return finish(axes, "Permutation importance", caption)


def effect_charts(predictor: Predictor, sample: LabelledRows, importance: dict[str, Any]) -> Iterator[Chart]:
    names = [column["name"] for column in importance["columns"]]
    texts = {column.name for column in predictor.schema.categorical if column.has_words}
    for name in names[:MAX_EFFECTS] + [name for name in names[MAX_EFFECTS:] if name in texts][:MAX_EFFECTS]:
        if effect := column_effect(predictor, sample, name):
            yield _effect_chart(predictor, effect)


def _effect_chart(predictor: Predictor, effect: Effect) -> Chart:
    schema, column = predictor.schema, effect.column
    scores = effect.scores if effect.at_gap is None else np.vstack([effect.scores, effect.at_gap])
    if len(schema.targets) > 1:
        scores = (scores - scores.mean(axis=0)) / predictor.training.spread
    label, names = _describe_scores(predictor)
    drawn = np.sort(np.argsort(-np.ptp(scores, axis=0))[:MAX_LINES]).tolist()
    drawn = [schema.positive] if schema.task == "binary" else drawn
    caption = f"The {MAX_LINES} scores that move most." if len(names) > MAX_LINES else ""
    score_axis: Axis
    if column.is_string or column.type == "boolean" or len(effect.values) == 1:
        axes = new_axes(label, size="third", height=300 if column.has_words else 230)
        texts = str if column.is_string else _truth if column.type == "boolean" else number
        rows = [*map(texts, effect.values), *["(gap)"] * (effect.at_gap is not None)]
        order = np.argsort(-scores[:, drawn[0]], kind="stable")
        for index, colour in zip(drawn, PALETTE, strict=False):
            axes.plot(scores[order, index], range(len(rows)), "o", color=colour, markersize=7)
        name_rows(axes, [rows[position] for position in order], 18)
        axes.grid(True, axis="y")
        axes.margins(x=0.1)
        if column.type == "category" and len(effect.values) < sum(map(bool, column.levels)):
            caption += " Rarer categories are not drawn."
        if column.has_words:
            caption += f" Where it has each of its most telling {'words' if column.type == 'text' else 'items'}."
        score_axis = axes.xaxis
    else:
        axes = new_axes("", label, size="third", height=230)
        x = _value_axis(axes, effect)
        for index, colour in zip(drawn, PALETTE, strict=False):
            axes.plot(x, scores[: len(x), index], color=colour, marker="o" if len(x) <= 12 else "", markersize=4)
        if effect.at_gap is not None and len(drawn) == 1:
            caption = f"With a gap: {(share if schema.classes else number)(float(scores[-1, drawn[0]]))}."
        score_axis = axes.yaxis
    if schema.classes:
        score_axis.set_major_formatter(Ticks(percent=True))
    legend = list(zip((names[index] for index in drawn), PALETTE, strict=False)) if len(names) > 1 else []
    return finish(axes, printable(column.name), caption, legend)


def _truth(value: float) -> str:
    return str(bool(value)).lower()


def _describe_scores(predictor: Predictor) -> tuple[str, list[str]]:
    """The label of the scores' axis, and a name for each score."""
    schema = predictor.schema
    if schema.classes:
        return "Mean probability", list(map(printable, schema.classes))
    if len(schema.targets) > 1:
        return "Change, in standard deviations", list(map(printable, schema.targets))
    label = "Mean score" if schema.task == "ranking" else "Mean prediction"
    return label, [f"Quantile {level:g}" for level in schema.quantiles]


def _value_axis(axes: Axes, effect: Effect) -> np.ndarray:
    """Set the x axis up for the column's type, and return the positions of the effect's values."""
    values = np.array(effect.values)
    if effect.column.type in ("date", "datetime"):
        locator = AutoDateLocator(minticks=2, maxticks=5)
        axes.xaxis.set_major_locator(locator)
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator, show_offset=False))
        return values.clip(-6e10, 2.5e11).astype("datetime64[s]")  # The years that a calendar has.
    if effect.column.type == "time":
        axes.xaxis.set_major_locator(MultipleLocator(6 * 3600))
        axes.xaxis.set_major_formatter(FuncFormatter(lambda seconds, _: f"{seconds / 3600:02.0f}:00"))
        axes.set_xlim(0, 24 * 3600)
    elif 0 < values[0] * LOG_AXIS_RATIO < values[-1]:
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter(Ticks())
        axes.xaxis.set_minor_locator(NullLocator())
        axes.xaxis.get_major_locator().set_params(numticks=5)  # type: ignore[call-arg]
    return values
