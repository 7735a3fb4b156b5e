"""Growing a forest, one best split at a time, between two refits of its weights.

Tree t owns nodes[starts[t]:starts[t + 1]]. The node after the last tree is the root of the would-be next one.
"""

from typing import Any

import numpy as np

from growboost.train.forest.kernels import histogram, monotone
from growboost.train.forest.kernels.compiler import entry, inner
from growboost.train.forest.kernels.gradients import apply_split, fill_slot, free_slot, move_all_rows, take_slopes
from growboost.train.forest.kernels.layout import MAX_TREE_NODES, PLAIN, Binned, Rules, Targets, Workspace
from growboost.train.forest.kernels.routing import sort_rows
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
        _reset(nodes[end], np.int64(0), n_refits)
        nodes[end].start, nodes[end].stop = 0, len(targets.y)
        if stale:
            take_slopes(targets, work, rules)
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
                        order = work.orders[number % len(work.orders)]
                        fill_slot(binned, targets, work, rules, growing, node, order, np.int64(0))
                    key = rules.seed + number * MAX_TREE_NODES + leaf
                    find_split(binned, work.pool[node.slot], tree, leaf, rules, key)
                    node.searched = True
                gain = node.gain * (rules.new_tree_ratio if number == n_trees else 1.0)
                if gain > best_gain:
                    best_gain, best_tree, best_leaf = gain, number, leaf

        if n_trees and not renewed and (best_tree < 0 or best_tree == n_trees):
            move_all_rows(targets, work, rules, nodes, starts, n_trees - 1)
            if rules.anchored:
                stale = renewed = True  # The next tree starts from the true loss.
                continue
        if best_tree < 0 or best_tree == rules.max_trees:
            break
        order, renewed = work.orders[best_tree % len(work.orders)], False
        if best_tree == n_trees:
            n_trees += 1
            sort_rows(binned.columns, nodes[end : end + 1], order, work.spare)
            work.cursor[0] = 0  # Small trees then use the same few slots, and the rest never take memory.
            nodes[end].slot = free_slot(work, growing, np.int64(0))
            histogram.combine(work.pool[nodes[end].slot], work.pool[0], 0.0, work.pool[0])
        _add_children(nodes, starts, n_trees, best_tree, best_leaf, rules, n_refits)
        growing = nodes[starts[max(0, n_trees - rules.n_tree_search)] : starts[n_trees]]
        tree = nodes[starts[best_tree] : starts[best_tree + 1]]
        apply_split(binned, targets, work, rules, growing, tree, best_leaf, order)
        if rules.n_tree_search > 1:
            move_all_rows(targets, work, rules, nodes, starts, best_tree)
        if rules.n_tree_search > 1 or rules.algorithm != PLAIN:
            _forget(growing, rules.n_tree_search > 1)
    if n_trees:
        move_all_rows(targets, work, rules, nodes, starts, n_trees - 1)
    return n_trees


@inner
def _reset(node: Any, parent: int, born: int) -> None:
    node.parent, node.born, node.cost, node.searched = parent, born, 1.0, False
    node.left = node.slot = 0
    node.weight = node.settled = node.anchor = node.owed = 0.0


@inner
def _forget(growing: np.ndarray, histograms_too: bool) -> None:
    for index in range(len(growing)):
        growing[index].searched = False
        if histograms_too:
            growing[index].slot = 0


@inner
def _add_children(
    nodes: np.ndarray, starts: np.ndarray, n_trees: int, number: int, leaf: int, rules: Rules, born: int
) -> None:
    end = starts[number + 1]
    for index in range(starts[n_trees] - 1, end - 1, -1):
        nodes[index + 2] = nodes[index]
    for later in range(number + 1, n_trees + 1):
        starts[later] += 2
    parent = nodes[starts[number] + leaf]
    tree = nodes[starts[number] : starts[number + 1]]
    if rules.monotone:  # Other leaves may have moved since this one was searched.
        low, high = monotone.limits(tree, leaf)
        parent.step_left = monotone.clip(parent.step_left, low - parent.weight, high - parent.weight)
        parent.step_right = monotone.clip(parent.step_right, low - parent.weight, high - parent.weight)
    parent.left = end - starts[number]
    for child, step in ((nodes[end], parent.step_left), (nodes[end + 1], parent.step_right)):
        _reset(child, leaf, born)
        child.cost, child.weight = parent.cost * rules.reg_depth, parent.weight + step
        if rules.anchored:
            child.anchor, child.settled = parent.anchor, parent.settled
    for index in range(parent.left, parent.left + 2 * rules.monotone):
        monotone.note_weight(tree, index)
