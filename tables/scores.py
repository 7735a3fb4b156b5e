"""A model's scores as the table that `predict` writes."""

import numpy as np
import polars as pl

from growboost.models import Schema
from growboost.models.graph.tensors import label_array

FEW_VALUES = 1000

_POLARS_TYPES = {
    "float64": pl.Float64,
    "float32": pl.Float32,
    "int64": pl.Int64,
    "bool": pl.Boolean,
    "object": pl.String,
}


def score_names(schema: Schema) -> list[str]:
    """Return the names of the predictions, and then of each class's probability."""
    labels = (str(label).lower() if isinstance(label, bool) else label for label in schema.classes)
    return [*schema.outputs, *(f"probability_{label}" for label in labels)]


def score_frame(schema: Schema, scores: np.ndarray, labels: np.ndarray | None = None) -> pl.DataFrame:
    """Return (n_rows, n_scores) scores under `score_names`, in the types of the graph's outputs.

    labels: a classifier's `prediction` from the graph, which may have a threshold; by default, the likeliest classes
    """
    if schema.classes:
        labels = label_array(schema.classes)[scores.argmax(axis=1)] if labels is None else labels.reshape(-1)
        columns = [labels, *scores.astype(np.float32, copy=False).T]
    else:
        columns = list(scores.astype(np.float64, copy=False).T)
    return pl.DataFrame([_series(name, values) for name, values in zip(score_names(schema), columns, strict=True)])


def _series(name: str, values: np.ndarray) -> pl.Series:
    """Given an array, polars imports numpy.ma, which takes a tenth of a short run; so few values go as a list."""
    if values.dtype == object or len(values) < FEW_VALUES:
        return pl.Series(name, values.tolist(), _POLARS_TYPES[values.dtype.name])
    return pl.Series(name, values)
