"""`growboost inspect`."""

import json
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Any

import typer


def inspect(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A .growboost or ONNX file.")],
    as_json: Annotated[
        bool, typer.Option("--json", help="Print the whole metadata, with the order of columns and classes.")
    ] = False,
) -> None:
    """Show what a model reads and what it predicts.

    Example:
      growboost inspect model.onnx
      growboost inspect model.onnx --json > model.json
    """
    from growboost.cli.text import align
    from growboost.serve.scoring.describe import read_metadata

    metadata = read_metadata(model)
    if as_json:
        print(json.dumps(metadata, indent=2))
        return
    summary = [(label, text) for label, text in _summary(metadata) if text]
    places = {
        name: tensor["name"] if metadata["layout"] == "named" else f"{tensor['name']}[{index}]"
        for tensor in metadata["inputs"]
        for index, name in enumerate(tensor["columns"])
    }
    rows = [
        (column["name"], places[column["name"]], column["type"], f"{column['gap_rate']:.1%}", _usual(column))
        for column in metadata["columns"]
    ]
    header = ("Column", "Input", "Type", "Gaps", "Usual values")
    print(*align(summary, n_names=2), "", *align([header, *rows], n_names=len(header)), sep="\n")


def _summary(metadata: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    from growboost.models.graph.decision import Calibration
    from growboost.models.graph.metadata import read_schema, read_training
    from growboost.models.wording import listed

    schema, training = read_schema(metadata), read_training(metadata)
    yield "Task", schema.task
    yield "Target", ", ".join(schema.targets)
    yield "Group", schema.group
    yield "Weight", schema.weight
    yield "Entity", schema.entity
    yield "Exposure", schema.exposure
    yield "Tweedie power", schema.tweedie_power and f"{schema.tweedie_power:g}"
    yield "Increasing in", ", ".join(schema.constrained(1))
    yield "Decreasing in", ", ".join(schema.constrained(-1))
    yield "Classes", listed(schema.classes, spell=str)
    yield "Positive class", str(schema.classes[schema.positive]) if schema.task == "binary" else None
    yield "Outputs", ", ".join([*schema.outputs, *["probabilities"] * bool(schema.classes)])
    yield "Threshold", metadata["threshold"]
    yield "Calibration", metadata["calibration"] and Calibration(**metadata["calibration"])
    for member in metadata["members"]:
        if member["kind"] == "grownet":
            text = "GrowNet, {learners} learners of {layers} x {units} units".format(**member)
        else:
            text = "RGF, {trees:,} trees, {leaves:,} leaves".format(**member)
        yield "Model", text + (f", weight {member['weight']:.2f}" if member["weight"] < 1 else "")
    yield "Training rows", f"{training.n_rows:,}"
    yield "Held out", training.split
    figures = training.validation.get("metrics", {}).items()
    shown = [f"{name} {figure['value']:.4g}" for name, figure in figures if figure["value"] is not None]
    later = " and the ".join(key for key in ("threshold", "calibration") if metadata[key])
    yield "Validation", ", ".join(shown) + (f" (before the {later})" if shown and later else "")
    yield "Left out", listed((f"{name} ({reason})" for name, reason in schema.left_out.items()), spell=str)
    yield "Numbers as", metadata["input_dtype"] if schema.numeric else None


def _usual(column: dict[str, Any]) -> str:
    from growboost.models.wording import listed

    if column["type"] == "category":
        return listed(column["levels"], spell=str)
    if column.get("common"):
        return listed(column["common"], spell=str)
    return " to ".join(_spell(value, column["type"]) for value in column["usual"] or ())


def _spell(value: float, column_type: str) -> str:
    pattern = {"date": "%Y-%m-%d", "datetime": "%Y-%m-%d %H:%M", "time": "%H:%M"}.get(column_type)
    if pattern is None or not -6e10 < value < 2.5e11:  # The years that Python can spell.
        return f"{value:.6g}"
    return (datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=value)).strftime(pattern)
