"""`figures` as tables of text, so that the terminal and the report say the same thing in the same words."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

LABELS = {
    "rmse": "RMSE",
    "scaled_rmse": "Scaled RMSE",
    "mae": "MAE",
    "r2": "R2",
    "pinball": "Pinball loss",
    "coverage": "Rows at or below",
    "interval_coverage": "Interval coverage",
    "interval_width": "Interval width",
    "log_loss": "Log loss",
    "accuracy": "Accuracy",
    "brier": "Brier score",
    "auc": "AUC",
    "pr_auc": "PR-AUC",
    "precision": "Precision",
    "recall": "Recall",
    "predicted_rate": "Predicted rate",
    "actual_rate": "Actual rate",
    "ndcg@5": "NDCG@5",
    "ndcg@10": "NDCG@10",
}
UNDEFINED = "-"
NOTABLE_DRIFT = 0.01  # The share of rows from which a column's drift is mentioned beside the figures.

_SHARES = {"coverage", "interval_coverage", "accuracy", "precision", "recall", "predicted_rate", "actual_rate"}
_UNITLESS = {"r2", "auc", "pr_auc", "ndcg@5", "ndcg@10"}
_CLASS_METRICS = ("actual_rate", "predicted_rate", "precision", "recall", "auc", "pr_auc")
# Control codes, direction overrides and what XML forbids: each could change how the text around it is shown.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True)
class TextTable:
    """The first `n_names` columns name the row; the rest are numbers. `marked` is the index of a row to point out."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""
    marked: int | None = None
    n_names: int = 1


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
    margin = min(value, 10 * (1 - value))
    return f"{value:.{max(1, -1 - math.floor(math.log10(margin))) if margin > 1e-9 else 1}%}"


def count(how_many: int, noun: str, plural: str = "") -> str:
    return f"{how_many:,} {noun if how_many == 1 else plural or noun + 's'}"


def format_metric(name: str, value: float | None) -> str:
    if name in _UNITLESS and value is not None and abs(value) < 100:
        return f"{value:z.4f}"
    return share(value) if name in _SHARES else number(value)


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
        more = f" and {count(len(drifted) - 5, 'more column')}" if len(drifted) > 5 else ""
        notes.append(f"Unlike training (new gaps, unseen categories or far values): {', '.join(drifted[:5])}{more}.")
    if figures.get("rows_without_target"):
        notes.append(f"Left out: {count(figures['rows_without_target'], 'row')} with no target.")
    return notes


def with_names(
    figures: dict[str, Any], targets: Sequence[str], quantiles: Sequence[float], classes: Sequence[object]
) -> dict[str, Any]:
    """Give each target, quantile or class of the breakdown its `name`, and two classes their `positive_class`."""
    names: dict[str, Sequence[object]] = {"targets": targets, "quantiles": quantiles, "classes": classes}
    named = {
        kind: [{"name": name} | part for name, part in zip(names[kind], figures[kind], strict=True)]
        for kind in names.keys() & figures.keys()
    }
    return figures | named | ({"positive_class": classes[1]} if figures["task"] == "binary" else {})


def tabulate(figures: dict[str, Any]) -> list[TextTable]:
    """The main table, then the breakdown or the thresholds, of figures that have been through `with_names`."""
    header = ("Model", f"{figures['confidence']:.0%} interval", "Baseline")
    rows = [metric_row(name, figure) for name, figure in figures["metrics"].items()]
    tables = [TextTable("Metrics", ("Metric", *header), rows, _main_note(figures))]
    for kind, heading in (("targets", "Target"), ("quantiles", "Quantile")):
        if kind in figures:
            rows = [
                (printable(part["name"]), *metric_row(name, figure))
                for part in figures[kind]
                for name, figure in part.items()
                if name != "name"
            ]
            tables.append(TextTable(f"By {heading.lower()}", (heading, "Metric", *header), rows, n_names=2))
    if "classes" in figures:
        rows = [
            (printable(part["name"]), *(format_metric(name, part[name]["value"]) for name in _CLASS_METRICS))
            for part in figures["classes"]
        ]
        tables.append(TextTable("By class", ("Class", *(LABELS[name] for name in _CLASS_METRICS)), rows))
    if "thresholds" in figures:
        tables.append(_threshold_table(figures))
    return tables


def importance_table(importance: dict[str, Any]) -> TextTable:
    label = LABELS[importance["metric"]]
    change = f"{label} {'falls' if label.startswith('NDCG') else 'rises'} by"
    rows = [(printable(part["name"]), number(part["loss"]), number(part["spread"])) for part in importance["columns"]]
    note = (
        f"What is lost when one column's values are shuffled: the mean and the standard deviation of "
        f"{importance['rounds']} rounds on {count(importance['rows'], 'row')}."
    )
    return TextTable("Importance", ("Column", change, "Spread"), rows, note)


def metric_row(name: str, figure: dict[str, float | None]) -> tuple[str, ...]:
    value, low, high, baseline = (format_metric(name, figure[key]) for key in ("value", "low", "high", "baseline"))
    return LABELS[name], value, UNDEFINED if figure["low"] is None else f"{low} to {high}", baseline


def _main_note(figures: dict[str, Any]) -> str:
    notes = ["The baseline gives every row the same score."]
    if "positive_class" in figures:
        rule = "is the likelier" if figures["threshold"] is None else f"reaches {figures['threshold']:g}"
        notes.append(f'A row is flagged when "{printable(figures["positive_class"])}", the positive class, {rule}.')
    if "classes" in figures:
        notes.append("AUC, PR-AUC, precision and recall are means over the classes.")
    if "targets" in figures:
        notes.append("Each figure is the mean over the targets.")
    if "interval_coverage" in figures["metrics"]:
        low, high = (figures["quantiles"][end]["name"] for end in (0, -1))
        notes.append(f"The interval from quantile {low:g} to {high:g} should cover {share(high - low)} of rows.")
    if "quantiles" in figures and "rmse" in figures["metrics"]:
        notes.append("RMSE, MAE and R2 are those of the median.")
    if figures.get("queries_left_out"):
        notes.append(f"Left out: {count(figures['queries_left_out'], 'query', 'queries')} with nothing relevant.")
    return " ".join(notes)


def _threshold_table(figures: dict[str, Any]) -> TextTable:
    table = figures["thresholds"]
    rows = [
        (f"{row['threshold']:.12g}", *(share(row[name]) for name in ("flagged", "precision", "recall", "f1")))
        for row in table
    ]
    in_use = [row["threshold"] for row in table].index(figures["threshold"] or 0.5)
    note = "The marked threshold is in use; growboost export --threshold sets another."
    return TextTable("Thresholds", ("Threshold", "Rows flagged", "Precision", "Recall", "F1"), rows, note, in_use)
