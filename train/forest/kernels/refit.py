"""The fully corrective step: coordinate descent on every leaf's weight.

The leaves of one tree share no rows, so one sweep over the rows serves them all. The same sweep applies the steps
of the tree before.
"""

from typing import NamedTuple

import numba
import numpy as np

from growboost.train.forest.kernels import losses, penalty
from growboost.train.forest.kernels.compiler import add_sums, entry, inner, threaded
from growboost.train.forest.kernels.layout import GRADIENT, HESSIAN, LS, PLAIN, Rules, Targets

_BLOCK_ROWS = 8_192  # The blocks depend on the rows alone, so threads do not change the order of any sum.
_MAX_BLOCKS = 32
_LANES = 4  # Neighbouring rows add to different copies of a sum, so that none waits for the one before.


class _Sweep(NamedTuple):
    """One sweep's arrays: those of `Targets`, and these.

    moved, leaves: (n_rows,) uint16, each row's leaf in the tree before, and in this tree of `n_nodes`
    effects:       (at least n_nodes, 2), the last steps of the tree before, from `losses.effects`
    sums:          (n_blocks, at least n_nodes * _LANES, 4)
    """

    loss: int
    y: np.ndarray
    weight: np.ndarray
    misfit: np.ndarray
    moved: np.ndarray
    effects: np.ndarray
    leaves: np.ndarray
    n_nodes: int
    sums: np.ndarray


@entry
def refit(
    targets: Targets, rules: Rules, nodes: np.ndarray, starts: np.ndarray, leaves: np.ndarray, turns: np.ndarray
) -> None:
    """Make `rules.n_iter` passes. The misfits must match the weights at the start, and are stale at the end.

    leaves: (n_trees, n_rows) uint16, each row's leaf in each tree
    turns:  (n_turns, 3) int64, a pass's order: a tree, and the first and last `born` of the leaves that move
    """
    largest = 0
    for number in range(len(leaves)):
        largest = max(largest, starts[number + 1] - starts[number])
    n_blocks = 1
    while 2 * n_blocks <= min(len(targets.y) // _BLOCK_ROWS, _MAX_BLOCKS):
        n_blocks *= 2
    sums, effects = np.empty((n_blocks, largest * _LANES, 4)), np.empty((largest, 2))
    for node in range(largest):
        effects[node, 0], effects[node, 1] = losses.effects(rules.loss, 0.0)
    y, weight, misfit = targets
    moved = leaves[0]

    for _ in range(rules.n_iter):
        for turn in range(len(turns)):
            number = turns[turn, 0]
            tree = nodes[starts[number] : starts[number + 1]]
            sweep = _Sweep(rules.loss, y, weight, misfit, moved, effects, leaves[number], len(tree), sums)
            if rules.threaded and n_blocks > 1:
                _sweep_at_once(sweep)
            else:
                for block in range(n_blocks):
                    _sweep(sweep, block)
            _step_leaves(tree, rules, sums, turns[turn, 1], turns[turn, 2], effects)
            moved = leaves[number]


@inner
def _sweep(sweep: _Sweep, block: int) -> None:
    """For one block of rows, apply the `effects` of the `moved` leaves, then sum the derivatives by `leaves`."""
    loss, y, weight, misfit, moved, effects, leaves, n_nodes, sums = sweep
    own = sums[block]
    for index in range(n_nodes * _LANES):
        own[index, GRADIENT] = own[index, HESSIAN] = 0.0
    first, last = np.uint64(block * len(y) // len(sums)), np.uint64((block + 1) * len(y) // len(sums))
    if loss == LS:  # The commonest loss has a shorter loop, which reads no labels.
        for row in range(first, last):
            misfit[row] -= effects[moved[row], 0]
            add_sums(own, _lane(leaves[row], row), weight[row] * misfit[row], weight[row], 0.0)
        return
    for row in range(first, last):
        misfit[row] = losses.move(loss, misfit[row], effects[moved[row], np.uint8(y[row] > 0)])
        gradient, hessian = losses.derivatives(loss, y[row], misfit[row])
        add_sums(own, _lane(leaves[row], row), weight[row] * gradient, weight[row] * hessian, 0.0)


@inner
def _lane(leaf: int, row: int) -> np.int64:
    return int(leaf) * _LANES + (np.int64(row) & (_LANES - 1))


@threaded
def _sweep_at_once(sweep: _Sweep) -> None:
    for block in numba.prange(len(sweep.sums)):
        _sweep(sweep, np.int64(block))


@inner
def _step_leaves(
    tree: np.ndarray, rules: Rules, sums: np.ndarray, first_born: int, last_born: int, effects: np.ndarray
) -> None:
    """Take a damped Newton step in each leaf whose turn it is, and note what that does to its rows."""
    now, unit = np.empty(len(tree)), np.empty(len(tree))
    if rules.algorithm != PLAIN:
        penalty.fill_weights(tree, now)
        penalty.increments(tree, rules, np.int64(-1), now)
    for leaf in range(len(tree)):
        node, step = tree[leaf], 0.0
        if node.left:
            continue
        if first_born <= node.born <= last_born:
            gradient = hessian = 0.0
            for block in range(len(sums)):
                for index in range(leaf * _LANES, (leaf + 1) * _LANES):
                    gradient += sums[block, index, GRADIENT]
                    hessian += sums[block, index, HESSIAN]
            slope, curvature = node.cost * (node.weight - node.anchor), node.cost
            if rules.algorithm != PLAIN:
                penalty.fill_unit(unit, leaf)
                penalty.increments(tree, rules, np.int64(-1), unit)
                slope, curvature = penalty.product(tree, now, unit), penalty.product(tree, unit, unit)
            stiffness = hessian + rules.refit_penalty * curvature
            step = rules.learning_rate * (gradient - rules.refit_penalty * slope) / (stiffness if stiffness else 1.0)
            step = losses.clip_step(rules.loss, step)
            node.weight += step
            if rules.algorithm != PLAIN:
                for other in range(len(tree)):
                    now[other] += step * unit[other]
        effects[leaf, 0], effects[leaf, 1] = losses.effects(rules.loss, step)
