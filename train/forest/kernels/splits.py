"""The best split of one leaf, from its histogram."""

import numpy as np

from growboost.train.forest.kernels.compiler import inner
from growboost.train.forest.kernels.histogram import total
from growboost.train.forest.kernels.layout import COUNT, GRADIENT, HESSIAN, Binned, Rules
from growboost.train.forest.kernels.monotone import clip, limits
from growboost.train.forest.kernels.penalty import split_penalty


@inner
def _chance(key: int, index: int) -> float:
    """A number in [0, 1) that looks random and depends on its arguments alone (SplitMix64's mixer)."""
    bits = np.uint64(key) * np.uint64(0xD1342543DE82EF95) + np.uint64(index + 1) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(bits >> np.uint64(11)) / 2.0**53


@inner
def find_split(binned: Binned, histogram: np.ndarray, tree: np.ndarray, leaf: int, rules: Rules, key: int) -> None:
    """Write the leaf's best split into its node; the gain is 0 if it has none. `key` seeds the random choices."""
    node, offsets = tree[leaf], binned.offsets
    node.gain = 0.0
    fixed, slope, curvature, cross = split_penalty(tree, leaf, rules)
    penalty = rules.search_penalty
    fixed, slope, curvature, cross = 2 * penalty * fixed, penalty * slope, penalty * curvature, 2 * penalty * cross
    gradient, hessian, count = total(histogram, offsets[0], offsets[1])
    fewest, most = float(rules.min_samples_leaf), count - rules.min_samples_leaf
    pulls, stiffnesses = gradient - 2 * slope, hessian + 2 * curvature
    best, best_cell = fixed, np.int64(-1)
    feature_share = rules.feature_share
    low, high = limits(tree, leaf) if rules.monotone else (-np.inf, np.inf)
    low, high = low - node.weight, high - node.weight

    while True:
        for feature in range(len(offsets) - 1):
            if feature_share < 1 and _chance(key, feature) >= feature_share:
                continue
            gaps = offsets[feature]
            has_gaps = histogram[gaps, COUNT] > 0
            for gap_left in range(1 + has_gaps):
                pull = gap_left * histogram[gaps, GRADIENT] - slope
                stiffness = gap_left * histogram[gaps, HESSIAN] + curvature
                n_left = gap_left * histogram[gaps, COUNT]
                for cell in range(np.uint64(gaps + 1), np.uint64(offsets[feature + 1])):
                    pull += histogram[cell, GRADIENT]
                    stiffness += histogram[cell, HESSIAN]
                    n_left += histogram[cell, COUNT]
                    if n_left < fewest:
                        continue
                    if n_left > most:
                        break
                    # The gain is above / below - fixed. Most cuts lose without the division.
                    other_pull, other_stiffness = pulls - pull, stiffnesses - stiffness
                    above = pull * (pull * other_stiffness - cross * other_pull) + other_pull * other_pull * stiffness
                    below = stiffness * other_stiffness
                    if above <= best * below or histogram[cell, COUNT] == 0 or min(stiffness, other_stiffness) <= 0:
                        continue
                    gain, left, right, direction = above / below, pull / stiffness, other_pull / other_stiffness, 0
                    if rules.monotone:
                        # A gap is outside the order, so a split that parts only the gaps from the rest is free.
                        if gap_left or n_left + histogram[gaps, COUNT] < count:
                            direction = binned.directions[feature]
                        left, right = clip(left, low, high), clip(right, low, high)
                        if direction * (right - left) < 0:
                            continue
                        gain = left * (2 * pull - stiffness * left - cross * right)
                        gain += right * (2 * other_pull - other_stiffness * right)
                    if gain > best:
                        best, best_cell = gain, np.int64(cell)
                        node.feature, node.direction = feature, direction
                        node.gap_left = gap_left == 1 if has_gaps else 2 * n_left >= count
                        node.step_left, node.step_right = left, right
        if best_cell >= 0 or leaf > 0 or feature_share == 1:
            break
        feature_share = 1.0  # An unlucky draw at a root must not end the forest.

    if best_cell >= 0:
        node.gain = best - fixed
        _place_threshold(binned, histogram, tree, leaf, best_cell)


@inner
def _place_threshold(binned: Binned, histogram: np.ndarray, tree: np.ndarray, leaf: int, cell: int) -> None:
    """Cut halfway between `cell` and the next cell that holds any of the leaf's rows."""
    node = tree[leaf]
    first, end = binned.offsets[node.feature], binned.offsets[node.feature + 1]
    following = cell + 1
    while following < end and histogram[following, COUNT] == 0:
        following += 1
    if following == end:  # Only gaps go right.
        node.threshold = np.inf
    else:
        middle = binned.high[cell] / 2 + binned.low[following] / 2
        node.threshold = middle if middle < binned.low[following] else binned.high[cell]
    while cell + 1 < following and binned.low[cell + 1] / 2 + binned.high[cell + 1] / 2 <= node.threshold:
        cell += 1
    node.bin = cell - first
