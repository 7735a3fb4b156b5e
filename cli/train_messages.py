"""What `growboost train` says: what it understood, how it is going, and how it went."""

import shlex
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from growboost.cli.common import say
from growboost.cli.evaluate import print_figures
from growboost.cli.progress import Progress
from growboost.models import Model, Schema
from growboost.train.job import JobListener
from growboost.train.prepare import IN_SAMPLE, Prepared

MOST_NAMES = 8


class Narrator(JobListener):
    def __init__(self, bar: Progress) -> None:
        self._bar = bar

    def note(self, message: str) -> None:
        say(message)

    def warn(self, message: str) -> None:
        say(f"Warning: {message}")

    def progress(self, label: str, done: float, status: str) -> None:
        self._bar.update(done, status, label)

    def understood(self, prepared: Prepared) -> None:
        schema = prepared.problem.schema
        types = Counter(column.type for column in schema.columns)
        names_by_reason: dict[str, list[str]] = {}
        for name, reason in schema.left_out.items():
            names_by_reason.setdefault(reason, []).append(name)
        lines = {
            "Task": _describe_task(schema, prepared.reason),
            "Rows": f"{prepared.training.n_rows:,} to train on",
            "Validation": prepared.training.split + (" (--time none for a random split)" if prepared.timeline else ""),
            "Columns": ", ".join(f"{count:,} {kind}" for kind, count in types.most_common()),
            "Left out": "; ".join(f"{_some(names)} ({reason})" for reason, names in names_by_reason.items()),
        }
        say("\n".join(f"{title + ':':<12}{text}" for title, text in lines.items() if text))


def say_result(model: Model, output: Path) -> None:
    if model.training.validation:
        heading = "In-sample" if model.training.split.endswith(IN_SAMPLE) else "Validation"
        print_figures(model.training.validation, model.schema, heading=heading, brief=True, stderr=True)
    else:
        say("No rows were held out, so there are no figures; run `growboost evaluate` on rows the model has not seen.")
    graph = output.with_suffix(".onnx") if output.suffix != ".onnx" else output.with_name(f"{output.stem}-graph.onnx")
    say(f"Wrote {output}. Next: {shlex.join(['growboost', 'export', str(output), '-o', str(graph)])}")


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
