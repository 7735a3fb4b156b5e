"""What training understood of a table, in the words that the command line and the estimators open with."""

from collections import Counter
from collections.abc import Sequence

from growboost.models import Schema, Training

MOST_NAMES = 8


def overview(schema: Schema, training: Training, reason: str, by_time: bool) -> str:
    """`reason` says why the task was inferred, in words that follow the target's name; it is empty if it was given."""
    types = Counter(column.type for column in schema.columns)
    names_by_cause: dict[str, list[str]] = {}
    for name, cause in schema.left_out.items():
        names_by_cause.setdefault(cause, []).append(name)
    lines = {
        "Task": _describe_task(schema, reason),
        "Rows": f"{training.n_rows:,} to train on",
        "Validation": training.split + (" (--time none for a random split)" if by_time else ""),
        "Columns": ", ".join(f"{count:,} {kind}" for kind, count in types.most_common()),
        "Left out": "; ".join(f"{_some(names)} ({cause})" for cause, names in names_by_cause.items()),
    }
    return "\n".join(f"{title + ':':<12}{text}" for title, text in lines.items() if text)


def _describe_task(schema: Schema, reason: str) -> str:
    text = f"{schema.task}, predicting {_some(schema.targets)}"
    if schema.task == "binary":
        text += f": {schema.classes[1]!r} against {schema.classes[0]!r}"
    elif schema.classes:
        text += f": {_some(schema.classes)}"
    if schema.group:
        text += f" within each {schema.group!r}"
    return f"{text} (it {reason}; --task overrides)" if reason else text


def _some(names: Sequence[object]) -> str:
    more = f" and {len(names) - MOST_NAMES:,} more" if len(names) > MOST_NAMES else ""
    return ", ".join(map(repr, names[:MOST_NAMES])) + more
