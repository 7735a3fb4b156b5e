"""Keeping the rows' slopes, and the pool of histograms that sum them, in step with the splits.

`growing` holds the nodes of the trees that may still grow, and `order` one such tree's rows.
"""

from typing import Any

import numpy as np

from growboost.train.forest.kernels import histogram, losses
from growboost.train.forest.kernels.compiler import inner
from growboost.train.forest.kernels.layout import (
    COUNT,
    GRADIENT,
    HESSIAN,
    LS,
    Binned,
    Rules,
    Targets,
    Workspace,
)
from growboost.train.forest.kernels.routing import partition


@inner
def take_slopes(targets: Targets, work: Workspace, rules: Rules) -> None:
    """Differentiate the loss at every row, and list every row in `work.spare`."""
    for row in range(len(targets.y)):
        gradient, hessian = losses.derivatives(rules.loss, rules.power, targets.y[row], targets.misfit[row])
        weight = targets.weight[row]
        work.slopes[row, GRADIENT], work.slopes[row, HESSIAN] = weight * gradient, weight * hessian
        work.slopes[row, COUNT] = weight > 0
        work.spare[row] = row


@inner
def free_slot(work: Workspace, growing: np.ndarray, keep: int) -> int:
    """Take the pool's slots in turn, except `keep`. A leaf that loses its histogram builds it again if it must."""
    slot = work.cursor[0] % (len(work.pool) - 1) + 1
    if slot == keep:
        slot = slot % (len(work.pool) - 1) + 1
    work.cursor[0] = slot
    for index in range(len(growing)):
        if growing[index].slot == slot:
            growing[index].slot = 0
    return slot


@inner
def fill_slot(
    binned: Binned,
    targets: Targets,
    work: Workspace,
    rules: Rules,
    growing: np.ndarray,
    leaf: Any,
    order: np.ndarray,
    keep: int,
) -> None:
    if not _is_quadratic(rules):
        _move_rows(targets, work.slopes, rules, leaf, order)
    leaf.slot = free_slot(work, growing, keep)
    histogram.build(binned, work.slopes, order[leaf.start : leaf.stop], work.pool[leaf.slot], rules.threaded)
    if leaf.owed:  # Rows that are only read stay in every core's cache.
        histogram.step(work.pool[leaf.slot], leaf.owed)


@inner
def apply_split(
    binned: Binned,
    targets: Targets,
    work: Workspace,
    rules: Rules,
    growing: np.ndarray,
    tree: np.ndarray,
    leaf: int,
    order: np.ndarray,
) -> None:
    """Share the leaf's rows between its children, and bring their histograms and that of all rows up to date."""
    parent, everything = tree[leaf], work.pool[0]
    if not parent.slot:
        fill_slot(binned, targets, work, rules, growing, parent, order, np.int64(0))
    partition(binned.columns, tree, leaf, order, work.spare)
    small, large = tree[parent.left], tree[parent.left + 1]
    small_step, large_step = parent.step_left, parent.step_right
    if 2 * small.stop > parent.start + parent.stop:
        small, large, small_step, large_step = large, small, large_step, small_step
    slot = np.int64(parent.slot)
    parent.slot = 0

    if _is_quadratic(rules):  # A step then changes a histogram in a known way, and only the smaller child is read.
        large.slot, small.owed, large.owed = slot, parent.owed, parent.owed + large_step
        fill_slot(binned, targets, work, rules, growing, small, order, slot)
        histogram.subtract_and_step(work.pool[slot], work.pool[small.slot], everything, large_step, small_step)
        small.owed += small_step
    else:
        histogram.combine(everything, everything, -1.0, work.pool[slot])
        small.owed, large.owed = small_step, large_step
        for child in (small, large):
            fill_slot(binned, targets, work, rules, growing, child, order, np.int64(0))
            histogram.combine(everything, everything, 1.0, work.pool[child.slot])


@inner
def _is_quadratic(rules: Rules) -> bool:
    return rules.anchored or rules.loss == LS


@inner
def move_all_rows(
    targets: Targets, work: Workspace, rules: Rules, nodes: np.ndarray, starts: np.ndarray, number: int
) -> None:
    """Take the steps that tree `number` owes its rows."""
    for index in range(starts[number], starts[number + 1]):
        _move_rows(targets, work.slopes, rules, nodes[index], work.orders[number % len(work.orders)])


@inner
def _move_rows(targets: Targets, slopes: np.ndarray, rules: Rules, leaf: Any, order: np.ndarray) -> None:
    """Take, in the leaf's rows, the steps that it owes them."""
    if leaf.left or not leaf.owed:
        return
    y, weight, misfit = targets
    step, quadratic = leaf.owed, _is_quadratic(rules)
    moved = step
    if rules.anchored:
        moved = losses.clip_step(rules.loss, step * rules.search_rate)
        leaf.anchor += moved
        leaf.settled += moved
    if_negative, if_positive = losses.effects(rules.loss, moved)
    for index in range(np.uint64(leaf.start), np.uint64(leaf.stop)):
        row = order[index]
        misfit[row] = losses.move(rules.loss, misfit[row], if_positive if y[row] > 0 else if_negative)
        if quadratic:
            slopes[row, GRADIENT] -= step * slopes[row, HESSIAN]
        else:
            gradient, hessian = losses.derivatives(rules.loss, rules.power, y[row], misfit[row])
            slopes[row, GRADIENT], slopes[row, HESSIAN] = weight[row] * gradient, weight[row] * hessian
    leaf.owed = 0.0
