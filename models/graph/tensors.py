"""The graph's input and output tensors, as export declares them and scoring fills and reads them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from growboost.models import Column, Label, Schema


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
