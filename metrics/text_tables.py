"""`figures` as tables of text, so that the terminal and the report say the same thing in the same words."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from growboost.metrics.amounts import FLOOR, GAMMA, POISSON
from growboost.metrics.catalog import METRICS
from growboost.metrics.comparison import verdict
from growboost.metrics.display import UNDEFINED, count, format_metric, number, printable, share
from growboost.metrics.summary import Figure

_CLASS_METRICS = ("actual_rate", "predicted_rate", "precision", "recall", "auc", "pr_auc")
_SEGMENT_METRICS = ("auc", "predicted_rate", "actual_rate", "gini", "actual_over_expected", "interval_coverage", "r2")
_VERDICTS = {
    "better": "This model is better than {name}",
    "worse": "This model is worse than {name}",
    "unclear": "These rows show no clear difference between this model and {name}",
}


@dataclass(frozen=True)
class TextTable:
    """The first `n_names` columns name the row; the rest are numbers. `marked` is the index of a row to point out."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""
    marked: int | None = None
    n_names: int = 1

    @property
    def width(self) -> int:
        """In characters, with a gap after each column."""
        return sum(max(map(len, column)) + 2 for column in zip(self.header, *self.rows, strict=True))


def tabulate(figures: dict[str, Any], *, brief: bool = False) -> Iterator[TextTable]:
    """Every table of figures that have been through `with_names`. `brief` leaves out those of classes and of bands."""
    header = ("Model", _interval_heading(figures), "Baseline")
    rows = [metric_row(name, figure) for name, figure in figures["metrics"].items()]
    yield TextTable("Metrics", ("Metric", *header), rows, " ".join(_main_notes(figures)))
    for kind, heading in (("targets", "Target"), ("quantiles", "Quantile")):
        if kind in figures:
            rows = [
                (printable(part["name"]), *metric_row(name, figure))
                for part in figures[kind]
                for name, figure in part.items()
                if name != "name"
            ]
            yield TextTable(f"By {heading.lower()}", (heading, "Metric", *header), rows, n_names=2)
    if "classes" in figures and not brief:
        rows = [
            (printable(part["name"]), *(format_metric(name, part[name]["value"]) for name in _CLASS_METRICS))
            for part in figures["classes"]
        ]
        yield TextTable("By class", ("Class", *(METRICS[name].label for name in _CLASS_METRICS)), rows)
    if "thresholds" in figures:
        yield _threshold_table(figures)
    if ("gains" in figures or "lift" in figures) and not brief:
        yield _band_table(figures)
    if "segments" in figures:
        yield _segment_table(figures)
    if "against" in figures:
        yield comparison_table(figures)


def importance_table(importance: dict[str, Any]) -> TextTable:
    metric = METRICS[importance["metric"]]
    change = f"{metric.label} {'falls' if metric.higher_is_better else 'rises'} by"
    rows = [(printable(part["name"]), number(part["loss"]), number(part["spread"])) for part in importance["columns"]]
    note = (
        f"What is lost when one column's values are shuffled: the mean and the standard deviation of "
        f"{importance['rounds']} rounds on {count(importance['rows'], 'row')}."
    )
    return TextTable("Importance", ("Column", change, "Spread"), rows, note)


def metric_row(name: str, figure: Figure) -> tuple[str, ...]:
    value, baseline = (format_metric(name, figure[key]) for key in ("value", "baseline"))
    return METRICS[name].label, value, _interval(name, figure), baseline


def conclusion(figures: dict[str, Any]) -> str:
    """The outcome of a comparison, in one sentence."""
    comparison = figures["comparison"]
    name = comparison["metric"]
    ours, difference = figures["metrics"][name]["value"], figures["against"][name]
    finding = _VERDICTS[comparison["verdict"]].format(name=f'"{printable(comparison["name"])}"')
    values = f"{format_metric(name, ours)} against {format_metric(name, _theirs(ours, difference))}"
    return f"{finding} ({METRICS[name].label}: {values})."


def _interval_heading(figures: dict[str, Any]) -> str:
    return f"{figures['confidence']:.0%} interval"


def _interval(name: str, figure: Figure) -> str:
    low, high = (format_metric(name, figure[end]) for end in ("low", "high"))
    return UNDEFINED if figure["low"] is None else f"{low} to {high}"


def _with_interval(name: str, figure: Figure) -> str:
    return format_metric(name, figure["value"]) + ("" if figure["low"] is None else f" ({_interval(name, figure)})")


def _theirs(ours: float | None, difference: Figure) -> float | None:
    return None if ours is None or difference["value"] is None else ours - difference["value"]


def _main_notes(figures: dict[str, Any]) -> Iterator[str]:
    yield f"The baseline gives every row the same {'rate' if figures.get('by_exposure') else 'score'}."
    if "entities" in figures:
        yield f"The intervals resample {count(figures['entities'], 'whole entity', 'whole entities')}."
    if "positive_class" in figures:
        rule = "is the likelier" if figures["threshold"] is None else f"reaches {figures['threshold']:g}"
        yield f'A row is flagged when "{printable(figures["positive_class"])}", the positive class, {rule}.'
    if "power" in figures:
        power = figures["power"]
        kind = {POISSON: "Poisson", GAMMA: "gamma"}.get(power, f"Tweedie, with power {power:g}")
        yield f"The deviance is {kind}."
        if figures["floored_rows"]:
            yield (
                f"In it, a prediction of 0 or less for an amount above 0 ({count(figures['floored_rows'], 'row')}) "
                f"counts as {share(FLOOR)} of the mean."
            )
    if "classes" in figures:
        yield "AUC, PR-AUC, precision and recall are means over the classes."
    if "targets" in figures:
        yield "Each figure is the mean over the targets."
    if "interval_coverage" in figures["metrics"]:
        low, high = (figures["quantiles"][end]["name"] for end in (0, -1))
        yield f"The interval from quantile {low:g} to {high:g} should cover {share(high - low)} of rows."
    if "quantiles" in figures and "rmse" in figures["metrics"]:
        yield "RMSE, MAE and R2 are those of the median."
    if figures.get("queries_left_out"):
        yield f"Left out: {count(figures['queries_left_out'], 'query', 'queries')} with nothing relevant."


def _threshold_table(figures: dict[str, Any]) -> TextTable:
    chosen = figures["threshold"] or 0.5
    table = [row for row in figures["thresholds"] if 0 < (row["flagged"] or 0) < 1 or row["threshold"] == chosen]
    rows = [
        (f"{row['threshold']:.12g}", *(share(row[name]) for name in ("flagged", "precision", "recall", "f1")))
        for row in table
    ]
    in_use = [row["threshold"] for row in table].index(chosen)
    note = "The marked threshold is in use; growboost export --threshold sets another."
    return TextTable("Thresholds", ("Threshold", "Rows flagged", "Precision", "Recall", "F1"), rows, note, in_use)


def _band_table(figures: dict[str, Any]) -> TextTable:
    if "gains" in figures:
        title, bands = "Gains", figures["gains"]
        plain, last = ("predicted_rate", "actual_rate"), "found"
        note = "Lift is a band's actual rate over that of all rows. The last column adds up the share of the positives."
    else:
        title, bands = "Lift by decile", figures["lift"]
        plain, last = ("predicted_mean", "actual_mean"), "actual_over_expected"
        note = "Lift is a band's actual mean over that of all rows."
        note = f"Means are per unit of exposure. {note}" if figures.get("by_exposure") else note
    rows = [
        (
            f"{share(start)} to {share(band['depth'])}",
            *(format_metric(name, band[name]["value"]) for name in plain),
            *(_with_interval(name, band[name]) for name in ("lift", last)),
        )
        for start, band in zip([0.0, *(band["depth"] for band in bands)], bands, strict=False)
    ]
    header = (
        "Share of exposure" if figures.get("by_exposure") else "Share of rows",
        *(METRICS[name].label for name in (*plain, "lift", last)),
    )
    return TextTable(title, header, rows, f"{title}, from the highest scores down. {note} Intervals are in brackets.")


def _segment_table(figures: dict[str, Any]) -> TextTable:
    """The main metric, and the few others that say most of a segment. JSON has them all."""
    main, *others = figures["metrics"]
    names = [name for name in _SEGMENT_METRICS if name in others and not (name == "gini" and "auc" in others)]
    names = [main, *names[:3]]
    rows = [
        (printable(part["name"]), f"{part['rows']:,}", *(_with_interval(name, part["metrics"][name]) for name in names))
        for part in figures["segments"]
    ]
    column = printable(figures["segmented_by"])
    header = (column, "Rows", *(METRICS[name].label for name in names))
    return TextTable(f"By {column}", header, rows, "Intervals are in brackets.")


def comparison_table(figures: dict[str, Any]) -> TextTable:
    rows = []
    for name, difference in figures["against"].items():
        if name != "actual_rate":
            ours = figures["metrics"][name]["value"]
            values = (format_metric(name, value) for value in (ours, _theirs(ours, difference), difference["value"]))
            finding = UNDEFINED if METRICS[name].higher_is_better is None else verdict(name, difference, ours)
            rows.append((METRICS[name].label, *values, _interval(name, difference), finding))
    comparison, notes = figures["comparison"], [conclusion(figures)]
    if comparison["reversed"]:
        notes.append("The other scores fall as the positive class becomes likelier, so they are read in reverse.")
    if figures["against"].keys() != figures["metrics"].keys():
        notes.append("The other scores are not probabilities, so only their order is judged.")
    header = ("Metric", "Model", "Other", "Difference", _interval_heading(figures), "The model is")
    return TextTable(f"Against {printable(comparison['name'])}", header, rows, " ".join(notes))
