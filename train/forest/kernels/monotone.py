"""Keeping a tree monotone: below a split with a `direction`, every leaf of one side weighs at most any of the other's.

A forest is then monotone because each of its trees is.
"""

import numpy as np

from growboost.train.forest.kernels.compiler import inner


@inner
def limits(tree: np.ndarray, leaf: int) -> tuple[float, float]:
    """Return the least and the greatest weight that the other leaves allow this one."""
    low, high = -np.inf, np.inf
    while leaf:
        parent = tree[tree[leaf].parent]
        is_left = leaf == parent.left
        other = tree[parent.left + is_left]
        if parent.direction and is_left == (parent.direction > 0):
            high = other.lightest if other.lightest < high else high
        elif parent.direction:
            low = other.heaviest if other.heaviest > low else low
        leaf = tree[leaf].parent
    return low, high


@inner
def clip(value: float, low: float, high: float) -> float:
    """The upper limit wins a conflict. Clipping each leaf in turn then puts a tree in order from any start."""
    value = low if value < low else value
    return high if value > high else value


@inner
def note_weight(tree: np.ndarray, leaf: int) -> None:
    """Bring the leaf's new weight into `lightest` and `heaviest`, its own and its ancestors'."""
    tree[leaf].lightest = tree[leaf].heaviest = tree[leaf].weight
    while leaf:
        leaf = tree[leaf].parent
        left, right = tree[tree[leaf].left], tree[tree[leaf].left + 1]
        tree[leaf].lightest = left.lightest if left.lightest < right.lightest else right.lightest
        tree[leaf].heaviest = left.heaviest if left.heaviest > right.heaviest else right.heaviest
