"""The two kinds of body. Each maps encoded rows (n_rows, n_channels) to raw scores (n_rows, n_raw)."""

from dataclasses import dataclass

import numpy as np

LEAKY_SLOPE = 0.1


@dataclass(frozen=True, eq=False)
class Network:
    """A GrowNet, each kind of weight stacked across its learners, all float32.

    Learner k starts from `z = x @ input_weights[:, k] + h @ weights[k, 0] + biases[k, 0]`, where h is the last hidden
    layer of learner k - 1. (`weights[k, 0]` is all zero for the first learner, and without stacking.) Each further
    layer is `z = leaky_relu(z) @ weights[k, layer] + biases[k, layer]`, and then `h = relu(z)`.
    The raw score is `constant + sum over k of boost_rates[k] * h @ heads[k]`.
    A unit that nothing reads, because all its outgoing weights are zero, need not be computed.

    input_weights: (n_channels, n_learners, d_hidden)
    weights:       (n_learners, n_layers, d_hidden, d_hidden)
    biases:        (n_learners, n_layers, d_hidden)
    heads:         (n_learners, d_hidden, n_raw)
    boost_rates:   (n_learners,)
    constant:      (n_raw,)
    """

    input_weights: np.ndarray
    weights: np.ndarray
    biases: np.ndarray
    heads: np.ndarray
    boost_rates: np.ndarray
    constant: np.ndarray


@dataclass(frozen=True, eq=False)
class Forest:
    """Trees in flat arrays. A raw score is its `constant` plus the leaf values of the trees that feed it.

    A row goes left when `x[feature] <= threshold`, and a NaN when `gap_left` is set.

    starts:    (n_trees + 1,) int32; tree t owns the nodes starts[t]:starts[t + 1], its root first
    output:    (n_trees,) int32, the raw score that each tree feeds
    feature:   (n_nodes,) int32, the channel that a node tests; -1 for a leaf
    threshold: (n_nodes,) float64
    gap_left:  (n_nodes,) bool
    left:      (n_nodes,) int32, the left child, counted from the tree's root; the right child follows it
    value:     (n_nodes,) float64, a leaf's weight
    gain:      (n_nodes,) float64, what a node's split gained
    constant:  (n_raw,) float64
    """

    starts: np.ndarray
    output: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    gap_left: np.ndarray
    left: np.ndarray
    value: np.ndarray
    gain: np.ndarray
    constant: np.ndarray
