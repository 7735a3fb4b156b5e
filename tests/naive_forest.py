"""Regularized Greedy Forest the slow way: raw values, every cut tried, and each penalty as a matrix.

It shares no code or shortcut with the package: no bins, no histograms, nothing kept from one step to the next.
"""

from dataclasses import dataclass, field

import numpy as np


@dataclass
class Node:
    parent: int
    depth: int
    rows: np.ndarray  # A mask over the training rows followed by the new ones.
    weight: float = 0.0
    settled: float = 0.0
    born: int = 0
    children: list = field(default_factory=list)


def leaves_of(tree):
    return [number for number, node in enumerate(tree) if not node.children]


def derivatives(loss, y, scores):
    if loss in ("LS", "Abs"):
        return (y - scores, np.ones_like(y)) if loss == "LS" else (np.where(y > scores, 1.0, -1.0), np.zeros_like(y))
    e = np.exp(-y * scores)
    return (y * e, e) if loss == "Expo" else (y * e / (1 + e), e / (1 + e) ** 2)


def penalty_matrix(tree, algorithm, reg_depth, first=None):
    """M, such that the tree's penalty is w @ M @ w / 2 for its nodes' weights w. Only leaves' entries are not 0."""
    levels = np.diag([0.0 if node.children else 1.0 for node in tree])
    inner = [number for number, node in enumerate(tree) if node.children]
    if algorithm == "RGF_Sib":
        for number in reversed(inner):
            levels[number] = levels[tree[number].children].mean(axis=0)
    if algorithm == "RGF_Opt":
        for number in sorted(inner, key=lambda number: number != first) * 20:
            above = levels[tree[number].parent] if number else 0
            levels[number] = (above + reg_depth * levels[tree[number].children].sum(axis=0)) / (1 + 2 * reg_depth)
    if algorithm != "RGF":
        levels[1:] = levels[1:] - levels[[node.parent for node in tree[1:]]]
    return levels.T @ np.diag([reg_depth**node.depth for node in tree]) @ levels


def weights(tree):
    return np.array([node.weight for node in tree])


def with_split(tree, leaf, left, steps=(0.0, 0.0), born=0):
    node = tree[leaf]
    parent = Node(node.parent, node.depth, node.rows, children=[len(tree), len(tree) + 1])
    sides = zip((node.rows & left, node.rows & ~left), steps, strict=True)
    children = [Node(leaf, node.depth + 1, rows, node.weight + step, born=born) for rows, step in sides]
    return [*tree[:leaf], parent, *tree[leaf + 1 :], *children]


class NaiveForest:
    def __init__(self, x, y, weight, x_new, **parameters):
        vars(self).update(parameters)
        self.x, self.n = np.vstack([x, x_new]), len(y)
        self.y, self.weight = np.append(y, np.ones(len(x_new))), np.append(weight, np.zeros(len(x_new)))
        self.is_train = np.arange(len(self.x)) < self.n
        self.base, self.trees, self.n_refits = y.mean() if self.normalize else 0.0, [], 0

    def fit_and_score(self):
        n_leaves = refitted = 0
        while n_leaves < self.max_leaf and self.split_best():
            n_leaves = sum(len(leaves_of(tree)) for tree in self.trees)
            if n_leaves // self.opt_interval > refitted // self.opt_interval:
                self.refit()
                refitted = n_leaves
        if refitted < n_leaves:
            self.refit()
        return self.scores()[self.n :]

    def scores(self):
        leaves = [tree[leaf] for tree in self.trees for leaf in leaves_of(tree)]
        return sum((leaf.weight * leaf.rows for leaf in leaves), np.full(len(self.x), self.base))

    def slopes(self):
        return np.array(derivatives(self.loss, self.y, self.scores())) * self.weight

    def split_best(self):
        trees = [*self.trees, [Node(0, 0, np.ones(len(self.x), bool))]]
        slopes, best = self.slopes(), (0.0,)
        for number in range(max(0, len(self.trees) - self.n_tree_search), len(trees)):
            for leaf in leaves_of(trees[number]):
                for gain, left, steps in self.cuts(trees[number], leaf, slopes):
                    best = (gain, number, leaf, left, steps) if gain > best[0] else best
        if not best[0] or best[1] >= max(1, self.max_leaf // 2):
            return False
        _, number, leaf, left, steps = best
        self.trees[number : number + 1] = [with_split(trees[number], leaf, left, steps, self.n_refits)]
        return True

    def cuts(self, tree, leaf, slopes):
        penalty = self.weight.sum() * (self.l2 if self.sl2 is None else self.sl2)
        before = weights(tree) @ penalty_matrix(tree, self.algorithm, self.reg_depth) @ weights(tree)
        trial = with_split(tree, leaf, tree[leaf].rows)
        matrix, own = penalty_matrix(trial, self.algorithm, self.reg_depth, leaf), tree[leaf].rows & self.is_train
        for column in self.x.T:
            values = np.unique(column[own])
            for threshold in (values[1:] + values[:-1]) / 2:
                sides = np.array([own & (column <= threshold), own & (column > threshold)])
                if sides.sum(axis=1).min() >= self.min_samples_leaf:
                    (gradients, hessians), moved = slopes @ sides.T, weights(trial)
                    steps = (gradients - penalty * matrix[-2] @ moved) / (hessians + penalty * matrix[-2, -2])
                    moved[-2:] += steps
                    fall = steps @ (2 * gradients - steps * hessians)
                    yield fall - penalty * (moved @ matrix @ moved - before), column <= threshold, steps

    def refit(self):
        penalty = self.weight.sum() * self.l2
        matrices = [penalty_matrix(tree, self.algorithm, self.reg_depth) for tree in self.trees]
        turns = [(number, leaf) for number, tree in enumerate(self.trees) for leaf in leaves_of(tree)]
        if self.algorithm == "RGF":
            turns.sort(key=lambda turn: self.trees[turn[0]][turn[1]].born)
        for number, leaf in turns:
            self.trees[number][leaf].weight = self.trees[number][leaf].settled
        for number, leaf in turns * self.n_iter:
            tree, row = self.trees[number], matrices[number][leaf]
            gradient, hessian = self.slopes() @ tree[leaf].rows
            step = self.learning_rate * (gradient - penalty * row @ weights(tree)) / (hessian + penalty * row[leaf])
            tree[leaf].weight += np.clip(step, -1, 1) if self.loss in ("Log", "Expo") else step
            tree[leaf].settled = tree[leaf].weight
        self.n_refits += 1
