"""A whole model as one graph: members, their weighted sum, the calibration and the decision."""

import json

import numpy as np
import onnx_ir as ir
from numpy.typing import DTypeLike

from growboost.export.builder import Builder, Value
from growboost.export.forest import add_forest
from growboost.export.inputs import Inputs
from growboost.export.links import add_affine, add_floor, add_link
from growboost.export.network import add_network
from growboost.models import Encoder, InputError, Member, Model, Network, Number, Schema
from growboost.models.graph.decision import Decision
from growboost.models.graph.files import CHECKSUM_KEY, MAX_BYTES, seal
from growboost.models.graph.metadata import METADATA_KEY, describe
from growboost.models.graph.tensors import Layout, label_array, output_tensors


def build_graph(model: Model, layout: Layout, decision: Decision) -> bytes:
    """Return the ONNX file's bytes, unchecked."""
    schema, graph = model.schema, Builder()
    inputs = Inputs(graph, model, layout)
    dtype = np.float32 if schema.classes else np.float64
    parts = [_add_member(graph, inputs, member, dtype) for member in model.members]
    scores = parts[0]
    for part in parts[1:]:
        scores = graph.op("Add", scores, part)
    if calibration := decision.calibration:
        if schema.classes:
            scores = graph.op("Log", graph.op("Max", scores, np.float32(calibration.SMALLEST_PROBABILITY)))
        scores = add_affine(graph, scores, calibration.slope, calibration.intercept, dtype)
        if schema.classes:
            scores = graph.op("Softmax", scores)
        scores = add_floor(graph, scores, score_floor(model))
    if schema.exposure_index is not None:
        scores = _add_exposure(graph, inputs, schema.exposure_index, scores)
    prediction = _add_labels(graph, scores, schema, decision.threshold) if schema.classes else scores
    for output, value in zip(output_tensors(schema), (prediction, scores), strict=False):
        graph.output(value, output.name, output.dtype, output.width)

    metadata = {METADATA_KEY: json.dumps(describe(model, layout, decision)), CHECKSUM_KEY: "0" * 8}
    content = ir.to_proto(graph.finish(metadata)).SerializeToString()
    if len(content) > MAX_BYTES:
        raise InputError("The model needs more than the 2 GB that one ONNX file can hold; train a smaller one.")
    return seal(content)


def score_floor(model: Model) -> np.ndarray:
    """The floor that all members share, which a calibration must keep too."""
    return np.min(np.broadcast_arrays(*(member.link.floor for member in model.members)), axis=0)


def _add_member(graph: Builder, inputs: Inputs, member: Member, dtype: DTypeLike) -> Value:
    """Return the member's (n_rows, n_scores) scores, times its weight."""
    body, link = member.body, member.link
    raw_dtype: DTypeLike
    if isinstance(body, Network):
        raw, raw_dtype = add_network(graph, inputs, member.encoder, body), np.float32
    else:
        raw, raw_dtype = add_forest(graph, inputs, member.encoder, body), np.float64
    scores = add_link(
        graph, link.name, raw if raw_dtype == dtype else graph.cast(raw, dtype), len(body.constant), dtype
    )
    scale, shift = np.multiply(link.scale, member.weight), np.multiply(link.shift, member.weight)
    return add_floor(graph, add_affine(graph, scores, scale, shift, dtype), link.floor)


def _add_exposure(graph: Builder, inputs: Inputs, column: int, rates: Value) -> Value:
    """A graph cannot refuse a row, so a negative exposure gives NaN, as a gap does."""
    size = graph.transpose(inputs.numbers(Encoder((Number(column),), ())))
    return graph.op("Mul", rates, graph.op("Where", graph.op("Less", size, np.float64(0)), np.float64("nan"), size))


def _add_labels(graph: Builder, probabilities: Value, schema: Schema, threshold: float | None) -> Value:
    if threshold is None:
        chosen = graph.op("ArgMax", probabilities, axis=1)
    else:
        positive = graph.cast(graph.op("Gather", probabilities, np.array([schema.positive]), axis=1), np.float64)
        is_second = graph.op("GreaterOrEqual" if schema.positive else "Less", positive, np.float64(threshold))
        chosen = graph.cast(is_second, np.int64)
    return graph.op("Gather", label_array(schema.classes), chosen)
