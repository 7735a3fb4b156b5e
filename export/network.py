"""A GrowNet as graph nodes: matrix products over the units that something reads, with boost rates in the heads."""

import numpy as np

from growboost.export.builder import Builder, Value
from growboost.export.curves import add_curves
from growboost.export.inputs import Inputs
from growboost.models import LEAKY_SLOPE, Encoder, Network


def add_network(graph: Builder, inputs: Inputs, encoder: Encoder, network: Network) -> Value:
    """Return the (n_rows, n_raw) float32 raw scores."""
    parts = []
    if encoder.numbers:
        curves = [number.curve for number in encoder.numbers if number.curve]
        parts.append(add_curves(graph, inputs.numbers(encoder.numbers), curves))
    if encoder.categories:
        parts.append(inputs.categories(encoder.categories))
    x = graph.op("Transpose", graph.concat(parts))

    def product(value: Value, weights: np.ndarray, addend: Value | np.ndarray) -> Value:
        addend = addend if isinstance(addend, Value) else graph.constant(addend, np.float32)
        return graph.op("Gemm", value, graph.constant(weights, np.float32), addend)

    heads = network.heads * network.boost_rates[:, None, None]
    live = _live_units(network.weights, heads)
    hidden: dict[int, Value] = {}
    for k in np.flatnonzero(live.any(axis=(1, 2))):
        first = live[k, 0]
        z = product(x, network.input_weights[:, k, first], network.biases[k, 0, first])
        if k - 1 in hidden and (stacked := network.weights[k, 0][np.ix_(live[k - 1, -1], first)]).any():
            z = product(hidden[k - 1], stacked, z)
        for layer in range(1, live.shape[1]):
            weights = network.weights[k, layer][np.ix_(live[k, layer - 1], live[k, layer])]
            z = product(graph.op("LeakyRelu", z, alpha=LEAKY_SLOPE), weights, network.biases[k, layer, live[k, layer]])
        hidden[k] = graph.op("Relu", z)
    if not hidden:
        return product(x, np.zeros((len(network.input_weights), len(network.constant))), network.constant)
    return product(graph.concat(list(hidden.values()), axis=1), heads[live[:, -1]], network.constant)


def _live_units(weights: np.ndarray, heads: np.ndarray) -> np.ndarray:
    """Return the (n_learners, n_layers, d_hidden) mask of units with a path to the score.

    A learner that has any keeps a unit in each of its layers, so that no tensor is empty.
    """
    n_learners, n_layers, d_hidden, _ = weights.shape
    live = np.zeros((n_learners, n_layers, d_hidden), bool)
    read_by_next = np.zeros(d_hidden, bool)
    for k in reversed(range(n_learners)):
        read = read_by_next | heads[k].any(axis=1)
        for layer in reversed(range(n_layers)):
            live[k, layer] = read
            if not read.any() and live[k, -1].any():
                live[k, layer, 0] = True
            read = weights[k, layer][:, live[k, layer]].any(axis=1)
        read_by_next = read
    return live
