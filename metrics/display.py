"""Figures in words: numbers, names, and what a reader must know of them."""

import math
import re
from typing import Any

from growboost.metrics.catalog import METRICS
from growboost.models import Schema
from growboost.models.wording import listed

UNDEFINED = "-"
NOTABLE_DRIFT = 0.01  # The share of rows from which a column's drift is mentioned beside the figures.

_DECIMALS = {"score": 4, "ratio": 3}
# Control codes, direction overrides and what XML forbids: each could change how the text around it is shown.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(value: object) -> str:
    """A name or a label as text, with any control code spelled out."""
    text = str(value).lower() if isinstance(value, bool) else str(value)
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def number(value: float | None) -> str:
    """Four significant digits, or every whole one."""
    if value is None:
        return UNDEFINED
    if not 1e-4 <= abs(value) < 1e12:
        return f"{value + 0.0:.4g}"
    return f"{value:,.{max(0, 3 - math.floor(math.log10(abs(value))))}f}"


def share(value: float | None) -> str:
    """A percentage that never rounds a little to none, nor nearly all to all."""
    if value is None:
        return UNDEFINED
    margin = min(abs(value), 10 * (1 - abs(value)))
    return f"{value:z.{max(1, -1 - math.floor(math.log10(margin))) if margin > 1e-9 else 1}%}"


def count(how_many: int, noun: str, plural: str = "") -> str:
    return f"{how_many:,} {noun if how_many == 1 else plural or noun + 's'}"


def format_metric(name: str, value: float | None) -> str:
    shown_as = METRICS[name].shown_as
    if shown_as in _DECIMALS and value is not None and abs(value) < 100:
        return f"{value:z.{_DECIMALS[shown_as]}f}"
    return share(value) if shown_as == "share" else number(value)


def describe_rows(figures: dict[str, Any]) -> str:
    """What the figures were measured on, such as "1,200 weighted rows"."""
    text = count(figures["rows"], "weighted row" if figures["weighted"] else "row")
    if "queries" in figures:
        text += " in " + count(figures["queries"] + figures["queries_left_out"], "query", "queries")
    return text


def drift_shares(figures: dict[str, Any]) -> list[tuple[str, float]]:
    """Each column that differs from training, with the share of rows in which it does, largest first."""
    shares = [(name, sum(kinds.values()) / figures["table_rows"]) for name, kinds in figures.get("drift", {}).items()]
    return sorted(shares, key=lambda pair: -pair[1])


def caveats(figures: dict[str, Any]) -> list[str]:
    """What a reader must know before trusting the figures."""
    notes = []
    if figures.get("in_sample"):
        notes.append(
            "In-sample: this is the table that the model was trained on, so these figures flatter it. "
            "Judge it on rows that it has not seen."
        )
    if figures.get("in_calibration"):
        notes.append("The model was calibrated on this table, so its scores suit these rows better than new ones.")
    drifted = [
        f'"{printable(name)}" in {share(part)} of rows' for name, part in drift_shares(figures) if part >= NOTABLE_DRIFT
    ]
    if drifted:
        notes.append(f"Unlike training (new gaps, unseen categories or far values): {listed(drifted, 5, str)}.")
    if figures.get("comparison", {}).get("in_sample"):
        notes.append("The other model was trained on this table, so the comparison flatters it.")
    if figures.get("comparison", {}).get("in_calibration"):
        notes.append("The other model was calibrated on this table, so the comparison flatters it a little.")
    if figures.get("entities_missing"):
        notes.append(
            f'The table has no column "{printable(figures["entities_missing"])}", so the intervals take its rows to be '
            "independent. They are too narrow if an entity has several."
        )
    if figures.get("rows_without_target"):
        notes.append(f"Left out: {count(figures['rows_without_target'], 'row')} with no target.")
    return notes


def with_names(figures: dict[str, Any], schema: Schema) -> dict[str, Any]:
    """Give each target, quantile or class of the breakdown its `name`, and two classes their `positive_class`."""
    named = {
        kind: [{"name": name} | part for name, part in zip(getattr(schema, kind), figures[kind], strict=True)]
        for kind in ("targets", "quantiles", "classes")
        if kind in figures
    }
    return figures | named | ({"positive_class": schema.classes[schema.positive]} if schema.task == "binary" else {})
