"""The report's tables and text: the model at a glance, how the table differs from training, the file's inputs."""

from typing import Any

import numpy as np

from growboost.metrics.display import UNDEFINED, count, drift_shares, printable, share
from growboost.metrics.text_tables import TextTable, metric_row
from growboost.models import Column, Model, Schema
from growboost.models.graph.tensors import Layout
from growboost.report.model_charts import describe_size, kind_of
from growboost.serve.scoring.drift import KINDS

_UNITS = {
    "number": "number",
    "boolean": "1 or 0",
    "date": "seconds since 1970 UTC",
    "datetime": "seconds since 1970 UTC",
    "time": "seconds since midnight",
    "category": "text",
    "text": "text",
    "list": "text, one item a line",
}


def model_facts(model: Model) -> dict[str, str]:
    schema, members = model.schema, model.members
    kinds = list(map(kind_of, members))
    if len(members) == 1:
        body = f"{kinds[0]}: {describe_size(members[0])}"
    else:
        parts = " and ".join(
            count(kinds.count(kind), kind.replace("Forest", "forest")) for kind in dict.fromkeys(kinds)
        )
        body = f"A {'blend' if len(set(kinds)) > 1 else 'bag'} of {parts}"
    task = {
        "regression": "Quantile regression" if schema.quantiles else "Regression",
        "binary": "Two classes",
        "multiclass": f"{len(schema.classes):,} classes",
        "ranking": f"Ranking within each {printable(schema.group or 'query')}",
    }[schema.task]
    if schema.task == "binary":
        task += f', of which "{printable(schema.classes[schema.positive])}" is the positive one'
    trained = f"{count(model.training.n_rows, 'row')}, {count(len(schema.columns), 'column')}"
    return {
        "Task": task,
        "Model": body,
        **_form_facts(schema),
        "Trained on": trained,
        "Validated on": printable(model.training.split or "none"),
    }


def _form_facts(schema: Schema) -> dict[str, str]:
    exposure = [] if schema.exposure is None else [schema.exposure]
    facts = {
        "Proportional to": exposure,
        "Never falls with": schema.constrained(1),
        "Never rises with": schema.constrained(-1),
    }
    return {label: ", ".join(map(printable, names)) for label, names in facts.items() if names}


def validation_result(model: Model) -> str:
    """The main metric on the rows that training held out, or nothing if there were none."""
    for name, figure in model.training.validation.get("metrics", {}).items():
        label, value, interval, baseline = metric_row(name, figure)
        return f"On the validation rows: {label} {value} (interval {interval}, baseline {baseline})."
    return ""


def drift_table(schema: Schema, figures: dict[str, Any]) -> TextTable:
    """One row for each column that differs, the most affected first."""
    n_rows, gap_rates = figures["table_rows"], {column.name: column.gap_rate for column in schema.columns}
    rows = []
    for name, _ in drift_shares(figures):
        counts = map(figures["drift"][name].get, KINDS)
        cells = (f"{found:,} ({share(found / n_rows)})" if found else UNDEFINED for found in counts)
        rows.append((printable(name), share(gap_rates[name]), *cells))
    note = (
        f"Counted over all {count(n_rows, 'row')}. Gaps and unseen categories count where there are clearly "
        "more than training explains. A far value lies beyond any in training, and outside the usual range by more "
        "than that range's width."
    )
    header = ("Column", "Gaps in training", "New gaps", "Unseen categories", "Far out of range")
    return TextTable(f"Differences in {len(rows):,} of {count(len(schema.columns), 'column')}", header, rows, note)


def inputs_table(schema: Schema, layout: Layout) -> TextTable:
    places = [
        printable(tensor.name) if layout.inputs == "named" else f"{tensor.name}[{position}]"
        for tensor in layout.tensors(schema)
        for position in tensor.columns
    ]
    rows = [
        (place, printable(column.name), _UNITS[column.type], _usual(column), share(column.gap_rate))
        for place, column in zip(places, schema.columns, strict=True)
    ]
    note = f"A gap is NaN in numbers ({layout.input_dtype}) and the empty string in text. Unseen text is allowed."
    return TextTable(
        "Inputs, in order", ("Position", "Column", "Send as", "Usual in training", "Gaps"), rows, note, n_names=4
    )


def left_out_table(schema: Schema) -> TextTable:
    rows = [(printable(name), printable(reason)) for name, reason in schema.left_out.items()]
    return TextTable("Columns that the model does not read", ("Column", "Why"), rows, n_names=2)


def _usual(column: Column) -> str:
    if column.type == "category":
        return count(sum(map(bool, column.levels)), "category", "categories")
    if column.has_words:
        return "free text" if column.type == "text" else "a list of items"
    if column.usual is None or column.type == "boolean":
        return UNDEFINED
    if column.type == "number":
        return " to ".join(f"{float(f'{end:.4g}'):,.12g}" for end in column.usual)
    moments = (np.datetime64(int(end), "s") for end in column.usual)
    return " to ".join(str(moment)[11:16] if column.type == "time" else str(moment)[:-9] for moment in moments)
