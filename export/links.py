"""Each link of `growboost.models.LINKS` as graph nodes, on (n_rows, n_raw) tensors of float32 or double.

They avoid Sigmoid, which onnxruntime only approximates, and Softplus, which it lacks for doubles.
"""

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from growboost.export.builder import Builder, Value


def add_link(graph: Builder, name: str, raw: Value, n_raw: int, dtype: DTypeLike) -> Value:
    def softplus(value: Value) -> Value:
        tail = graph.op("Exp", graph.op("Neg", graph.op("Abs", value)))
        curve = graph.op("Log", graph.op("Add", tail, graph.constant(1, dtype)))
        return graph.op("Add", graph.op("Max", value, graph.constant(0, dtype)), curve)

    def log_sigmoid(value: Value) -> Value:
        return graph.op("Neg", softplus(graph.op("Neg", value)))

    links = {
        "identity": lambda: raw,
        "exp": lambda: graph.op("Exp", raw),
        "softplus": lambda: softplus(raw),
        "sigmoid": lambda: graph.op("Exp", log_sigmoid(raw)),
        "sort": lambda: graph.op("TopK", raw, np.array([n_raw]), largest=0),
        "logistic": lambda: graph.op("Softmax", graph.op("MatMul", raw, graph.constant([[0, 1]], dtype))),
        "softmax": lambda: graph.op("Softmax", raw),
        "one_vs_rest": lambda: graph.op("Softmax", log_sigmoid(raw)),
    }
    return links[name]()


def add_floor(graph: Builder, value: Value, floor: np.ndarray) -> Value:
    """Return the larger of the doubles `value` and `floor`, with no node where that changes nothing."""
    return graph.op("Max", value, floor.squeeze()) if np.isfinite(floor).any() else value


def add_affine(graph: Builder, value: Value, scale: ArrayLike, shift: ArrayLike, dtype: DTypeLike) -> Value:
    """Return `value * scale + shift`, with no node for a step that changes nothing.

    A lone number becomes a scalar, which onnxruntime spreads over the rows several times as fast as a vector of one.
    """
    if np.any(np.not_equal(scale, 1)):
        value = graph.op("Mul", value, graph.constant(np.squeeze(scale), dtype))
    if np.any(shift):
        value = graph.op("Add", value, graph.constant(np.squeeze(shift), dtype))
    return value
