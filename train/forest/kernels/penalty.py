"""The three regularisers. Each is half a weighted sum of squares of *increments*, linear in the leaf weights."""

import numpy as np

from growboost.train.forest.kernels.compiler import inner
from growboost.train.forest.kernels.layout import PLAIN, SIB, Rules

_SWEEPS = 20  # The reference stops here, whether or not the levels have converged.


@inner
def increments(tree: np.ndarray, rules: Rules, trial: int, values: np.ndarray) -> None:
    """Turn `values`, the leaves' weights and 0 elsewhere, into each node's level less its parent's, in place.

    If `trial` is not -1, that leaf counts as split, and the two values after the tree's own are its children's.
    """
    size = len(tree)
    if rules.algorithm == SIB:
        for node in range(size - 1, -1, -1):
            left = size if node == trial else tree[node].left
            if left:
                values[node] = (values[left] + values[left + 1]) / 2
    else:
        for _ in range(_SWEEPS):
            for turn in range(-1 if trial >= 0 else 0, size):
                node = trial if turn < 0 else turn
                left = size if turn < 0 else tree[node].left
                if left:
                    above = values[tree[node].parent] if node else 0.0
                    below = values[left] + values[left + 1]
                    values[node] = (above + rules.reg_depth * below) / (1 + 2 * rules.reg_depth)
    if trial >= 0:
        values[size] -= values[trial]
        values[size + 1] -= values[trial]
    for node in range(size - 1, 0, -1):
        values[node] -= values[tree[node].parent]


@inner
def fill_weights(tree: np.ndarray, values: np.ndarray) -> None:
    for node in range(len(tree)):
        values[node] = 0.0 if tree[node].left else tree[node].weight - tree[node].anchor


@inner
def fill_unit(values: np.ndarray, one: int) -> None:
    for node in range(len(values)):
        values[node] = 1.0 if node == one else 0.0


@inner
def product(tree: np.ndarray, first: np.ndarray, second: np.ndarray) -> float:
    """The sum over the tree's nodes of cost * first * second."""
    total = 0.0
    for node in range(len(tree)):
        total += tree[node].cost * first[node] * second[node]
    return total


@inner
def split_penalty(tree: np.ndarray, leaf: int, rules: Rules) -> tuple[float, float, float, float]:
    """Return (fixed, slope, curvature, cross), the penalty for splitting `leaf` and moving its children by a and b:

    fixed + slope * (a + b) + curvature * (a * a + b * b) / 2 + cross * a * b
    """
    weight, cost = tree[leaf].weight - tree[leaf].anchor, tree[leaf].cost * rules.reg_depth
    if rules.algorithm == PLAIN:
        return (cost - tree[leaf].cost / 2) * weight * weight, cost * weight, cost, 0.0
    size = len(tree)
    now, unit = np.empty(size + 2), np.empty(size + 2)
    fill_weights(tree, now)
    increments(tree, rules, np.int64(-1), now)
    before = product(tree, now, now)

    fill_weights(tree, now)
    now[leaf], now[size], now[size + 1] = 0.0, weight, weight
    increments(tree, rules, leaf, now)
    fill_unit(unit, size)
    increments(tree, rules, leaf, unit)
    child, own, sibling = now[size], unit[size], unit[size + 1]
    shared = product(tree, unit, unit)
    return (
        (product(tree, now, now) - before) / 2 + cost * child * child,
        product(tree, now, unit) + cost * child * (own + sibling),
        shared + cost * (own * own + sibling * sibling),
        shared + 2 * cost * own * sibling,
    )
