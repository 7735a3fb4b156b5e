"""What training understood of a table, in the words that the command line and the estimators open with."""

from collections import Counter

from growboost.models import Schema, Training
from growboost.models.wording import listed


def overview(schema: Schema, training: Training, reason: str, by_time: bool) -> str:
    """`reason` says why the task was inferred, in words that follow the target's name; it is empty if it was given."""
    types = Counter(column.type for column in schema.columns)
    lines = {
        "Task": _describe_task(schema, reason),
        "Rows": f"{training.n_rows:,} to train on",
        "Validation": training.split + (" (--time none for a random split)" if by_time else ""),
        "Columns": ", ".join(f"{count:,} {kind}" for kind, count in types.most_common()),
        "Text": listed([column.name for column in schema.categorical if column.type == "text"]),
        "Lists": listed([column.name for column in schema.categorical if column.type == "list"]),
        "Left out": describe_left_out(schema.left_out),
    }
    return "\n".join(f"{title + ':':<12}{text}" for title, text in lines.items() if text)


def describe_left_out(left_out: dict[str, str]) -> str:
    names_by_cause: dict[str, list[str]] = {}
    for name, cause in left_out.items():
        names_by_cause.setdefault(cause, []).append(name)
    return "; ".join(f"{listed(names)} ({cause})" for cause, names in names_by_cause.items())


def _describe_task(schema: Schema, reason: str) -> str:
    text = f"{schema.task}, predicting {listed(schema.targets)}"
    if schema.task == "binary":
        text += f": {schema.classes[schema.positive]!r} against {schema.classes[1 - schema.positive]!r}"
    elif schema.classes:
        text += f": {listed(schema.classes)}"
    if schema.group:
        text += f" within each {schema.group!r}"
    return f"{text} (it {reason}; --task overrides)" if reason else text
