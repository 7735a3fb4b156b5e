"""What an ONNX file says about itself: the JSON under its `growboost` key, written by export and read by scoring."""

import dataclasses
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np

from growboost.models import LINKS, Column, Label, Member, Model, Network, Schema, Training, load_model
from growboost.serve.files import is_trainer_file, read_file

METADATA_VERSION = 1
METADATA_KEY = "growboost"


@dataclass(frozen=True)
class Output:
    """One output of the graph, (n_rows, width). `dtype` is NumPy's name, which for text is "object"."""

    name: str
    dtype: str
    width: int


@dataclass(frozen=True)
class Tensor:
    """One input of the graph, (n_rows, len(columns)). `columns` are positions in the packed input of its `kind`."""

    name: str
    kind: Literal["numeric", "categorical"]
    dtype: str
    columns: range


@dataclass(frozen=True)
class Layout:
    """How the graph takes its rows: "packed" or "named" inputs, and numbers as "float64" or "float32"."""

    inputs: str = "packed"
    input_dtype: str = "float64"

    def tensors(self, schema: Schema) -> list[Tensor]:
        packed = [
            Tensor("numeric", "numeric", self.input_dtype, range(len(schema.numeric))),
            Tensor("categorical", "categorical", "object", range(len(schema.categorical))),
        ]
        if self.inputs == "packed":
            return [tensor for tensor in packed if tensor.columns]
        names = iter(_input_names(schema.columns))
        return [
            Tensor(next(names), tensor.kind, tensor.dtype, range(column, column + 1))
            for tensor in packed
            for column in tensor.columns
        ]


@dataclass(frozen=True)
class Calibration:
    """`slope * score + intercept`; for probabilities, that of their logarithms, followed by a softmax.

    Each holds one value, or one for each score. With two classes the first intercept is 0, so that the log-odds
    become `slope * log_odds + intercept[1]`.
    """

    SMALLEST_PROBABILITY: ClassVar[float] = 1e-30

    slope: tuple[float, ...]
    intercept: tuple[float, ...]
    n_rows: int

    def __str__(self) -> str:
        is_log_odds = (len(self.slope), len(self.intercept)) == (1, 2)
        slope, intercept = (
            ", ".join(f"{value:.4g}" for value in values[:8]) + ", ..." * (len(values) > 8)
            for values in (self.slope, self.intercept[1:] if is_log_odds else self.intercept)
        )
        return f"slope {slope}; intercept {intercept}; fitted on {self.n_rows:,} rows"

    def apply(self, scores: np.ndarray, *, probabilities: bool) -> np.ndarray:
        if not probabilities:
            return scores * self.slope + self.intercept
        return LINKS["softmax"](np.log(np.maximum(scores, self.SMALLEST_PROBABILITY)) * self.slope + self.intercept)


@dataclass(frozen=True)
class Decision:
    """What export adds after the model's own scores."""

    threshold: float | None = None
    calibration: Calibration | None = None


def label_array(classes: Sequence[Label]) -> np.ndarray:
    """Return the labels in the type of the graph's `prediction`. Whole numbers beyond int64 become their digits."""
    if any(isinstance(label, str) or (isinstance(label, int) and not -(2**63) <= label < 2**63) for label in classes):
        return np.array([str(label) for label in classes], object)
    return np.array(classes)


def output_tensors(schema: Schema) -> list[Output]:
    """The last output holds the model's scores."""
    if not schema.classes:
        return [Output("prediction", "float64", len(schema.outputs))]
    labels = Output("prediction", label_array(schema.classes).dtype.name, 1)
    return [labels, Output("probabilities", "float32", len(schema.classes))]


def describe(model: Model, layout: Layout, decision: Decision) -> dict[str, Any]:
    """Return the metadata as strict JSON data, which has null in place of NaN and the infinities."""
    schema = model.schema
    columns = {"numeric": schema.numeric, "categorical": schema.categorical}
    metadata = {
        "version": METADATA_VERSION,
        "task": schema.task,
        "target": schema.targets[0] if len(schema.targets) == 1 else schema.targets,
        "group": schema.group,
        "weight": schema.weight,
        "numeric": [column.name for column in schema.numeric],
        "categorical": [column.name for column in schema.categorical],
        "classes": schema.classes,
        "quantiles": schema.quantiles,
        "outputs": schema.outputs,
        "layout": layout.inputs,
        "input_dtype": layout.input_dtype,
        "inputs": [
            {
                "name": tensor.name,
                "type": "string" if tensor.kind == "categorical" else tensor.dtype,
                "columns": [columns[tensor.kind][position].name for position in tensor.columns],
            }
            for tensor in layout.tensors(schema)
        ],
        **dataclasses.asdict(decision),
        "members": [_describe_member(member) for member in model.members],
        "training": vars(model.training),
        "left_out": schema.left_out,
        "columns": [vars(column) for column in schema.columns],
    }
    strict: dict[str, Any] = json.loads(json.dumps(metadata), parse_constant=lambda _: None)
    return strict


def read_metadata(path: str | Path) -> dict[str, Any]:
    """Return an ONNX file's metadata, or for a `.growboost` file what its default export would hold."""
    if is_trainer_file(read_file(path, 10)):
        return describe(load_model(path), Layout(), Decision())
    from growboost.serve.session import open_on_cpu

    return open_on_cpu(read_file(path), str(path))[1]


def read_schema(metadata: dict[str, Any]) -> Schema:
    columns = tuple(Column(**_with_tuples(column)) for column in metadata["columns"])
    n_numeric, target = len(metadata["numeric"]), metadata["target"]
    return Schema(
        targets=(target,) if isinstance(target, str) else tuple(target),
        numeric=columns[:n_numeric],
        categorical=columns[n_numeric:],
        **_with_tuples({key: metadata[key] for key in ("task", "classes", "quantiles", "group", "weight", "left_out")}),
    )


def read_training(metadata: dict[str, Any]) -> Training:
    return Training(**_with_tuples(metadata["training"]))


def _input_names(columns: Sequence[Column]) -> list[str]:
    """Each column's own name, with underscores added where that is empty or is the name of an output."""
    reserved = {"", "prediction", "probabilities"}
    names = [column.name for column in columns]
    for index, name in enumerate(names):
        if name in reserved:
            while name in reserved or name in names:
                name += "_"
            names[index] = name
    return names


def _describe_member(member: Member) -> dict[str, Any]:
    body = member.body
    size: dict[str, Any]
    if isinstance(body, Network):
        n_learners, n_layers, d_hidden = body.biases.shape
        size = {"kind": "grownet", "learners": n_learners, "layers": n_layers, "units": d_hidden}
    else:
        size = {"kind": "rgf", "trees": len(body.output), "leaves": int((body.feature < 0).sum())}
    return size | {"channels": member.encoder.n_channels, "link": member.link.name, "weight": float(member.weight)}


def _with_tuples(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: tuple(value) if isinstance(value, list) else value for key, value in fields.items()}
