"""Growing a forest, one best split at a time, between two refits of its weights.

Tree t owns nodes[starts[t]:starts[t + 1]]. The node after the last tree is the root of the would-be next one.
"""

import numpy as np

from growboost.train.forest.kernels import histogram, losses
from growboost.train.forest.kernels.compiler import entry, inner
from growboost.train.forest.kernels.layout import (
    COUNT,
    GRADIENT,
    HESSIAN,
    LS,
    MAX_TREE_NODES,
    PLAIN,
    Binned,
    Rules,
    Targets,
    Workspace,
)
from growboost.train.forest.kernels.routing import partition, sort_rows
from growboost.train.forest.kernels.splits import find_split


@entry
def grow(
    binned: Binned,
    targets: Targets,
    work: Workspace,
    rules: Rules,
    nodes: np.ndarray,
    starts: np.ndarray,
    n_trees: int,
    n_refits: int,
    until: int,
) -> int:
    """Split until there are `until` leaves or nothing gains. Return the number of trees."""
    for number in range(max(0, n_trees - rules.n_tree_search), n_trees):
        tree = nodes[starts[number] : starts[number + 1]]
        sort_rows(binned.columns, tree, work.orders[number % len(work.orders)], work.spare)
    stale, renewed = True, False

    while (starts[n_trees] + n_trees) // 2 < until:
        oldest, end = max(0, n_trees - rules.n_tree_search), starts[n_trees]
        growing = nodes[starts[oldest] : end + 1]
        _reset(nodes, end, np.int64(0), 1.0, 0.0, n_refits)
        nodes[end].start, nodes[end].stop = 0, len(targets.y)
        if stale:
            _take_slopes(targets, work, rules)
            histogram.build(binned, work.slopes, work.spare, work.pool[0], rules.threaded)
            _forget(growing, True)
            work.cursor[0], stale = 0, False

        # The earliest of equal gains wins: the oldest tree, then the lowest leaf.
        best_gain, best_tree, best_leaf = 0.0, -1, 0
        starts[n_trees + 1] = end + 1
        for number in range(n_trees if renewed else oldest, n_trees + 1):
            tree = nodes[starts[number] : starts[number + 1]]
            for leaf in range(len(tree) if len(tree) < MAX_TREE_NODES else 0):
                node = tree[leaf]
                if node.left or node.stop - node.start < 2 * rules.min_samples_leaf:
                    continue
                if not node.searched:
                    if number < n_trees and not node.slot:
                        _fill_slot(binned, work, rules, growing, tree, number, leaf, np.int64(0))
                    key = rules.seed + number * MAX_TREE_NODES + leaf
                    find_split(binned, work.pool[node.slot], tree, leaf, rules, key)
                    node.searched = True
                gain = node.gain * (rules.new_tree_ratio if number == n_trees else 1.0)
                if gain > best_gain:
                    best_gain, best_tree, best_leaf = gain, number, leaf

        if rules.anchored and not renewed and n_trees and (best_tree < 0 or best_tree == n_trees):
            stale = renewed = True  # The next tree starts from the true loss.
            continue
        if best_tree < 0 or best_tree == rules.max_trees:
            break
        renewed = False
        if best_tree == n_trees:
            n_trees += 1
            sort_rows(binned.columns, nodes[end : end + 1], work.orders[best_tree % len(work.orders)], work.spare)
            nodes[end].slot = _free_slot(work, growing, np.int64(0))
            histogram.combine(work.pool[nodes[end].slot], work.pool[0], 0.0, work.pool[0])
        _add_children(nodes, starts, n_trees, best_tree, best_leaf, rules.reg_depth, n_refits)
        growing = nodes[starts[max(0, n_trees - rules.n_tree_search)] : starts[n_trees]]
        tree = nodes[starts[best_tree] : starts[best_tree + 1]]
        _apply_split(binned, targets, work, rules, growing, tree, best_tree, best_leaf)
        if rules.n_tree_search > 1 or rules.algorithm != PLAIN:
            _forget(growing, rules.n_tree_search > 1)
    return n_trees


@inner
def _reset(nodes: np.ndarray, index: int, parent: int, cost: float, weight: float, born: int) -> None:
    node = nodes[index]
    node.parent, node.cost, node.weight, node.born = parent, cost, weight, born
    node.left, node.slot, node.settled, node.anchor, node.searched = 0, 0, 0.0, 0.0, False


@inner
def _forget(growing: np.ndarray, histograms_too: bool) -> None:
    for index in range(len(growing)):
        growing[index].searched = False
        if histograms_too:
            growing[index].slot = 0


@inner
def _take_slopes(targets: Targets, work: Workspace, rules: Rules) -> None:
    """Differentiate the loss at every row, and list every row in `work.spare`."""
    for row in range(len(targets.y)):
        gradient, hessian = losses.derivatives(rules.loss, targets.y[row], targets.misfit[row])
        weight = targets.weight[row]
        work.slopes[row, GRADIENT], work.slopes[row, HESSIAN] = weight * gradient, weight * hessian
        work.slopes[row, COUNT] = weight > 0
        work.spare[row] = row


@inner
def _free_slot(work: Workspace, growing: np.ndarray, keep: int) -> int:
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
def _fill_slot(
    binned: Binned,
    work: Workspace,
    rules: Rules,
    growing: np.ndarray,
    tree: np.ndarray,
    number: int,
    leaf: int,
    keep: int,
) -> None:
    node = tree[leaf]
    node.slot = _free_slot(work, growing, keep)
    rows = work.orders[number % len(work.orders)][node.start : node.stop]
    histogram.build(binned, work.slopes, rows, work.pool[node.slot], rules.threaded)


@inner
def _add_children(
    nodes: np.ndarray, starts: np.ndarray, n_trees: int, number: int, leaf: int, reg_depth: float, born: int
) -> None:
    end = starts[number + 1]
    for index in range(starts[n_trees] - 1, end - 1, -1):
        nodes[index + 2] = nodes[index]
    for later in range(number + 1, n_trees + 1):
        starts[later] += 2
    parent = nodes[starts[number] + leaf]
    parent.left = end - starts[number]
    _reset(nodes, end, leaf, parent.cost * reg_depth, parent.weight + parent.step_left, born)
    _reset(nodes, end + 1, leaf, parent.cost * reg_depth, parent.weight + parent.step_right, born)


@inner
def _apply_split(
    binned: Binned,
    targets: Targets,
    work: Workspace,
    rules: Rules,
    growing: np.ndarray,
    tree: np.ndarray,
    number: int,
    leaf: int,
) -> None:
    """Move the leaf's rows into its children, and bring their histograms and that of all rows up to date."""
    parent, order, everything = tree[leaf], work.orders[number % len(work.orders)], work.pool[0]
    if not parent.slot:
        _fill_slot(binned, work, rules, growing, tree, number, leaf, np.int64(0))
    partition(binned.columns, tree, leaf, order, work.spare)
    left, slot = np.int64(parent.left), np.int64(parent.slot)
    left_is_small = 2 * tree[left].stop <= parent.start + parent.stop
    small, large = (left, left + 1) if left_is_small else (left + 1, left)
    steps = (parent.step_left, parent.step_right)
    quadratic = rules.loss == LS or rules.anchored
    tree[large].slot, parent.slot = slot, 0

    if quadratic:
        _fill_slot(binned, work, rules, growing, tree, number, small, slot)
        own = work.pool[tree[small].slot]
        histogram.subtract_and_step(work.pool[slot], own, everything, steps[large - left], steps[small - left])
    else:
        histogram.combine(everything, everything, -1.0, work.pool[slot])
    for child in range(left, left + 2):
        if rules.anchored:
            tree[child].anchor = parent.anchor + rules.search_rate * steps[child - left]
            tree[child].settled = parent.settled + rules.search_rate * steps[child - left]
        rows = order[tree[child].start : tree[child].stop]
        _move_rows(targets, work.slopes, rules, rows, steps[child - left], quadratic)
        if not quadratic:
            _fill_slot(binned, work, rules, growing, tree, number, child, np.int64(0))
            histogram.combine(everything, everything, 1.0, work.pool[tree[child].slot])


@inner
def _move_rows(
    targets: Targets, slopes: np.ndarray, rules: Rules, rows: np.ndarray, step: float, quadratic: bool
) -> None:
    y, weight, misfit = targets
    if_negative, if_positive = losses.effects(rules.loss, step * rules.search_rate)
    for index in range(len(rows)):
        row = rows[index]
        misfit[row] = losses.move(rules.loss, misfit[row], if_positive if y[row] > 0 else if_negative)
        if quadratic:
            slopes[row, GRADIENT] -= step * slopes[row, HESSIAN]
        else:
            gradient, hessian = losses.derivatives(rules.loss, y[row], misfit[row])
            slopes[row, GRADIENT], slopes[row, HESSIAN] = weight[row] * gradient, weight[row] * hessian
