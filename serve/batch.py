"""Scoring a table of any length, a chunk at a time."""

import numpy as np

from growboost.models import Schema


def prediction_columns(schema: Schema, outputs: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Return the graph's outputs as (n_rows,) columns, under the names that `predict` writes."""
    columns = dict(zip(schema.outputs, outputs["prediction"].T, strict=True))
    for index, label in enumerate(schema.classes):
        name = str(label).lower() if isinstance(label, bool) else label
        columns[f"probability_{name}"] = outputs["probabilities"][:, index]
    return columns
