"""The fully corrective step: coordinate descent on every leaf's weight.

The leaves of one tree share no rows, so one sweep over the rows serves them all. The same sweep applies the steps
of the tree before.
"""

from typing import NamedTuple

import numba
import numpy as np

from growboost.train.forest.kernels import losses, monotone, penalty
from growboost.train.forest.kernels.compiler import add_sums, entry, inner, threaded
from growboost.train.forest.kernels.layout import GRADIENT, HESSIAN, LS, PLAIN, Leaves, Rules, Targets
from growboost.train.forest.kernels.leaves import unpack

_BLOCK_ROWS = 8_192  # The blocks depend on the rows alone, so threads do not change the order of any sum.
_MAX_BLOCKS = 32
_LANES = 4  # Neighbouring rows add to different copies of a sum, so that none waits for the one before.


class _Sweep(NamedTuple):
    """One sweep over tree `number`, of `n_leaves`. Its arrays are those of `Targets` and `Leaves`, and these.

    moved, ordinals: (n_rows,) uint16, each row's leaf in the tree before, and room for its leaf in this one
    effects:         (at least n_leaves, 2), the last steps of the tree before, from `losses.effects`
    sums:            (n_blocks, at least n_leaves * _LANES, 4)
    """

    loss: int
    power: float
    y: np.ndarray
    weight: np.ndarray
    misfit: np.ndarray
    words: np.ndarray
    starts: np.ndarray
    bits: np.ndarray
    number: int
    n_leaves: int
    moved: np.ndarray
    ordinals: np.ndarray
    effects: np.ndarray
    sums: np.ndarray


@entry
def refit(
    targets: Targets, rules: Rules, nodes: np.ndarray, starts: np.ndarray, leaves: Leaves, turns: np.ndarray
) -> None:
    """Make `rules.n_iter` passes. The misfits must match the weights at the start, and are stale at the end.

    turns: (n_turns, 3) int64, a pass's order: a tree, and the first and last `born` of the leaves that move
    """
    largest = 0
    for number in range(len(starts) - 1):
        largest = max(largest, (starts[number + 1] - starts[number] + 1) // 2)
    n_blocks = 1
    while 2 * n_blocks <= min(len(targets.y) // _BLOCK_ROWS, _MAX_BLOCKS):
        n_blocks *= 2
    sums, effects = np.empty((n_blocks, largest * _LANES, 4)), np.empty((largest, 2))
    for leaf in range(largest):
        effects[leaf, 0], effects[leaf, 1] = losses.effects(rules.loss, 0.0)
    loss, power, (y, weight, misfit), (words, firsts, bits) = rules.loss, rules.power, targets, leaves
    moved, ordinals = np.zeros(len(y), np.uint16), np.empty(len(y), np.uint16)

    for _ in range(rules.n_iter):
        for turn in range(len(turns)):
            number = turns[turn, 0]
            tree = nodes[starts[number] : starts[number + 1]]
            n_leaves = (len(tree) + 1) // 2
            sweep = _Sweep(
                loss, power, y, weight, misfit, words, firsts, bits, number, n_leaves, moved, ordinals, effects, sums
            )
            if rules.threaded and n_blocks > 1:
                _sweep_at_once(sweep)
            else:
                for block in range(n_blocks):
                    _sweep(sweep, block)
            _step_leaves(tree, rules, sums, turns[turn, 1], turns[turn, 2], effects)
            moved, ordinals = ordinals, moved


@inner
def _sweep(sweep: _Sweep, block: int) -> None:
    """For one block of rows, apply the `effects` of the `moved` leaves, then sum the derivatives by leaf."""
    loss, power, y, weight, misfit, words, starts, bits, number, n_leaves, moved, ordinals, effects, sums = sweep
    own = sums[block]
    for index in range(n_leaves * _LANES):
        own[index, GRADIENT] = own[index, HESSIAN] = 0.0
    first, last = np.uint64(block * len(y) // len(sums)), np.uint64((block + 1) * len(y) // len(sums))
    unpack(Leaves(words, starts, bits), number, np.int64(first), np.int64(last), ordinals)
    if loss == LS:  # The commonest loss has a shorter loop, which reads no labels.
        for row in range(first, last):
            misfit[row] -= effects[moved[row], 0]
            add_sums(own, _lane(ordinals[row], row), weight[row] * misfit[row], weight[row], 0.0)
        return
    for row in range(first, last):
        misfit[row] = losses.move(loss, misfit[row], effects[moved[row], np.uint8(y[row] > 0)])
        gradient, hessian = losses.derivatives(loss, power, y[row], misfit[row])
        add_sums(own, _lane(ordinals[row], row), weight[row] * gradient, weight[row] * hessian, 0.0)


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
    for leaf in range(len(tree) if rules.monotone else 0):
        if not tree[leaf].left:
            monotone.note_weight(tree, leaf)
    ordinal = 0
    for leaf in range(len(tree)):
        node, step = tree[leaf], 0.0
        if node.left:
            continue
        if first_born <= node.born <= last_born:
            gradient = hessian = 0.0
            for block in range(len(sums)):
                for index in range(ordinal * _LANES, (ordinal + 1) * _LANES):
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
            if rules.monotone:
                before, (low, high) = node.weight, monotone.limits(tree, leaf)
                node.weight = monotone.clip(before + step, low, high)
                step = node.weight - before
                monotone.note_weight(tree, leaf)
            else:
                node.weight += step
            if rules.algorithm != PLAIN:
                for other in range(len(tree)):
                    now[other] += step * unit[other]
        effects[ordinal, 0], effects[ordinal, 1] = losses.effects(rules.loss, step)
        ordinal += 1
