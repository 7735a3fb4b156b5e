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
        parts.append(add_curves(graph, inputs.numbers(encoder), curves))
    if encoder.categories:
        parts.append(inputs.categories(encoder.categories))
    x = graph.concat(parts)

    def product(weights: np.ndarray, value: Value, addend: Value) -> Value:
        return graph.op("Gemm", graph.constant(weights.T, np.float32), value, addend)

    def column(values: np.ndarray) -> Value:
        return graph.constant(values[:, None], np.float32)

    heads = network.heads * network.boost_rates[:, None, None]
    live = _live_units(network.weights, heads)
    learners = np.flatnonzero(live.any(axis=(1, 2))).tolist()
    raw = column(network.constant)
    if not learners:
        return graph.transpose(product(np.zeros((len(network.input_weights), len(network.constant))), x, raw))

    # One product starts every learner, so that x is read once.
    starts = product(network.input_weights[:, live[:, 0]], x, column(network.biases[:, 0][live[:, 0]]))
    hidden: dict[int, Value] = {}
    for k, z in zip(learners, graph.split(starts, live[learners, 0].sum(axis=1)), strict=True):
        if (stacked := network.weights[k, 0][np.ix_(live[k - 1, -1], live[k, 0])]).any() and k > 0:
            z = product(stacked, hidden[k - 1], z)
        for layer in range(1, live.shape[1]):
            weights = network.weights[k, layer][np.ix_(live[k, layer - 1], live[k, layer])]
            biases = column(network.biases[k, layer, live[k, layer]])
            z = product(weights, graph.op("LeakyRelu", z, alpha=LEAKY_SLOPE), biases)
        hidden[k] = graph.op("Relu", z)
        raw = product(heads[k, live[k, -1]], hidden[k], raw)
    return graph.transpose(raw)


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
