"""One forest as it grows: splits, then a refit of every weight, in turn."""

import numpy as np

from growboost.train.forest.kernels.growth import grow
from growboost.train.forest.kernels.layout import EXPO, LOG, NODE, PLAIN, TWEEDIE, Binned, Rules, Targets, Workspace
from growboost.train.forest.kernels.losses import MAX_EXPONENT
from growboost.train.forest.kernels.refit import refit
from growboost.train.forest.trees import LeafIndex, Trees

_POOL_BYTES = 2**26
_POOL_SLOTS = range(8, 129)


class Grower:
    """Grows `trees` further. `scores` are the training rows' under them."""

    def __init__(
        self, binned: Binned, y: np.ndarray, weight: np.ndarray, base: float, n_tree_search: int, trees: Trees
    ) -> None:
        self.binned, self.y, self.weight, self.base, self.trees = binned, y, weight, base, trees
        self.leaf_index = LeafIndex(binned.columns, n_tree_search)
        self.leaf_index.follow(trees)
        self.scores = self.leaf_index.scores(trees, base)
        n_rows, n_cells = len(y), len(binned.low)
        n_slots = min(max(_POOL_BYTES // (32 * n_cells), _POOL_SLOTS[0]), _POOL_SLOTS[-1])
        self.work = Workspace(
            slopes=np.empty((n_rows, 3)),
            orders=np.empty((n_tree_search, n_rows), np.uint32),
            spare=np.empty(n_rows, np.uint32),
            pool=_aligned_empty(n_slots * n_cells * 4).reshape(n_slots, n_cells, 4),
            cursor=np.zeros(1, np.int64),
        )

    def advance(self, until: int, rules: Rules) -> bool:
        """Grow to `until` leaves and refit. Return whether any split was made; there may be fewer than asked for."""
        before = self.trees
        room = until - before.n_leaves + 2
        nodes = np.zeros(len(before.nodes) + 2 * room, NODE)
        nodes[: len(before.nodes)] = before.nodes
        starts = np.append(before.starts, np.zeros(room, np.int64))
        n_refits = int(before.nodes["born"].max(initial=-1)) + 1
        targets = self._targets(self.scores, rules)
        n_trees = grow(self.binned, targets, self.work, rules, nodes, starts, len(before), n_refits, until)
        trees = Trees(nodes[: starts[n_trees]], starts[: n_trees + 1])
        if trees.n_leaves == before.n_leaves:
            return False

        # The search's weights only guide the search, unless they are the only ones that keep the trees monotone.
        if rules.anchored or not rules.monotone:
            trees.nodes["weight"] = trees.nodes["settled"]
        self.leaf_index.follow(trees)
        targets = self._targets(self.leaf_index.scores(trees, self.base), rules)
        refit(targets, rules, trees.nodes, trees.starts, self.leaf_index.leaves, _turns(trees, rules, n_refits))
        trees.nodes["settled"] = trees.nodes["weight"]
        self.trees, self.scores = trees, self.leaf_index.scores(trees, self.base)
        return True

    def _targets(self, scores: np.ndarray, rules: Rules) -> Targets:
        if rules.loss in (LOG, EXPO, TWEEDIE):
            exponent = scores if rules.loss == TWEEDIE else -self.y * scores
            return Targets(self.y, self.weight, np.exp(np.clip(exponent, -MAX_EXPONENT, MAX_EXPONENT)))
        return Targets(self.y, self.weight, self.y - scores)


def _turns(trees: Trees, rules: Rules, n_refits: int) -> np.ndarray:
    """The order of a refit's pass: tree by tree, except that plain RGF takes older leaves first."""
    numbers = np.arange(len(trees))
    if rules.algorithm != PLAIN or rules.n_tree_search == 1:
        return np.column_stack([numbers, np.zeros_like(numbers), np.full_like(numbers, n_refits)])
    pairs = np.column_stack([trees.nodes["born"], np.repeat(numbers, np.diff(trees.starts))])
    born, numbers = np.unique(pairs[trees.nodes["left"] == 0], axis=0).T
    return np.column_stack([numbers, born, born])


def _aligned_empty(size: int) -> np.ndarray:
    """Doubles that start on a cache line, so that no histogram cell straddles two."""
    padded = np.empty(size + 8)
    skip = -padded.ctypes.data % 64 // 8
    return padded[skip : skip + size]
