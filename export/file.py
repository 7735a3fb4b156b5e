"""Checking the options of an export, and writing its files."""

import numbers
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from growboost.export.check import checked_graph
from growboost.export.estimator import model_of
from growboost.export.mlflow import check_mlflow, write_mlflow
from growboost.export.triton import check_repository, write_repository
from growboost.models import InputError, Model, Schema, atomic_output, check_output, load_model
from growboost.models.graph.decision import Decision
from growboost.models.graph.files import is_trainer_file, read_file
from growboost.models.graph.metadata import export_options
from growboost.models.graph.tensors import Layout
from growboost.serve import Predictor
from growboost.serve.analysis.calibration import calibration_table, fit_calibration

COARSEST_ROUNDING = 1e-3  # The share of a column's usual range that float32 inputs may blur.


def graph_bytes(model: Model) -> bytes:
    """Return the default graph, checked against the trainer's scores. `Predictor` takes it as it is."""
    return checked_graph(model, Layout(), Decision())


def open_either(path: str | Path) -> Predictor:
    """Open an ONNX file, or a model file as a plain export would write it."""
    if not is_trainer_file(read_file(path, 10)):
        return Predictor(path, device="cpu")
    model = load_model(path)
    return Predictor(checked_graph(model, *export_options(model)), device="cpu")


def export_onnx(
    estimator_or_model: Any,
    path: str | Path,
    *,
    inputs: str | None = None,
    input_dtype: str | None = None,
    triton: str | Path | None = None,
    mlflow: str | Path | None = None,
    threshold: float | None = None,
    calibrate: Any = None,
) -> Decision:
    """Write one ONNX file, after checking that it gives the trainer's scores. Return how the file decides.

    The estimator may be inside a fitted search, or a pipeline that has no other working step. The defaults are
    "packed", "float64" and no threshold, but a model from `train --like` has those of the earlier file.

    inputs:      "packed" for the two inputs `numeric` and `categorical`; "named" for one input a column
    input_dtype: "float64" or "float32", the type of the numeric inputs
    triton:      a Triton model repository, to which the model is also written, under the name of the file
    mlflow:      a folder, to which the model is also written as an MLflow model
    threshold:   with two classes, predict the positive one where its probability is at least this
    calibrate:   recent rows with their target column, as a path or a table, to fit a slope and an intercept on
    """
    model = model_of(estimator_or_model)
    layout, decision = export_options(model, inputs=inputs, input_dtype=input_dtype, threshold=threshold)
    threshold = decision.threshold
    _check_layout(layout, model.schema)
    if threshold is not None:
        _check_threshold(threshold, model.schema)
        threshold = float(threshold)
    table = None if calibrate is None else calibration_table(calibrate, model.schema)
    check_output(path, () if table is None else table.files, "graph")
    if triton is not None:
        check_repository(Path(triton), Path(path).stem)
    if mlflow is not None:
        check_mlflow(Path(mlflow))

    if table is not None:
        bounded = any(member.link.name != "identity" for member in model.members)
        decision = fit_calibration(Predictor(graph_bytes(model), device="cpu"), table, bounded=bounded)
    decision = replace(decision, threshold=threshold)
    content = checked_graph(model, layout, decision)
    with atomic_output(path) as scratch:
        scratch.write_bytes(content)
        if triton is not None:
            write_repository(Path(triton), Path(path).stem, content, model.schema, layout)
        if mlflow is not None:
            write_mlflow(Path(mlflow), content, model.schema)
    return decision


def _check_layout(layout: Layout, schema: Schema) -> None:
    if layout.inputs not in ("packed", "named"):
        raise InputError(f"inputs must be 'packed' or 'named', not {layout.inputs!r}.")
    if layout.input_dtype not in ("float64", "float32"):
        raise InputError(f"input_dtype must be 'float64' or 'float32', not {layout.input_dtype!r}.")
    if layout.input_dtype == "float64":
        return
    for column in schema.numeric:
        low, high = column.usual or (0.0, 0.0)
        size, limits = max(abs(low), abs(high)), np.finfo(np.float32)
        blurred = 0 < (high - low) * COARSEST_ROUNDING < size * float(limits.eps)
        if blurred or size > float(limits.max) or column.type == "datetime":
            raise InputError(
                f"float32 cannot tell the values of column {column.name!r} apart (they reach {size:.10g}); "
                "export with float64 inputs, or train without that column."
            )


def _check_threshold(threshold: float, schema: Schema) -> None:
    if len(schema.classes) != 2:
        raise InputError(f"A threshold needs a model with two classes, not a {schema.task} model; leave it out.")
    if not (isinstance(threshold, numbers.Real) and 0 < threshold < 1):
        raise InputError(f"The threshold must be a probability above 0 and below 1, not {threshold!r}.")
