"""A forest between two spells of growth, and where some rows fall in it."""

from dataclasses import dataclass

import numpy as np

from growboost.train.forest.kernels.layout import NODE, WORD_BITS, Leaves
from growboost.train.forest.kernels.leaves import add_weights, find_leaves
from growboost.train.runtime.memory import allocate


@dataclass(frozen=True, eq=False)
class Trees:
    """A forest just after a refit, which is all that is needed to grow it further.

    nodes:  (n_nodes,) of `NODE`
    starts: (n_trees + 1,) int64; tree t owns nodes[starts[t]:starts[t + 1]]
    """

    nodes: np.ndarray
    starts: np.ndarray

    @staticmethod
    def empty() -> "Trees":
        return Trees(np.zeros(0, NODE), np.zeros(1, np.int64))

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def n_leaves(self) -> int:
        return (len(self.nodes) + len(self)) // 2

    @property
    def leaf_starts(self) -> np.ndarray:
        """(n_trees + 1,) int64, the number of leaves before each tree."""
        return (self.starts + np.arange(len(self.starts))) // 2


class LeafIndex:
    """The leaf that each of some binned rows reaches in each tree. On a long table it is a fit's largest array."""

    def __init__(self, columns: np.ndarray, n_tree_search: int) -> None:
        self.columns, self.n_tree_search = columns, n_tree_search
        self.leaves = Leaves(np.empty(0, np.uint32), np.zeros(1, np.int64), np.empty(0, np.int64))

    def follow(self, trees: Trees) -> None:
        """Catch up with `trees`, which have grown from those seen last."""
        first = max(0, len(self.leaves.bits) - self.n_tree_search)
        bits = np.ceil(np.log2(np.diff(trees.leaf_starts))).astype(np.int64)
        starts = np.append(0, np.cumsum(-(-self.columns.shape[1] // (WORD_BITS // bits))))
        self.leaves = Leaves(_lengthened(self.leaves.words, int(starts[-1])), starts, bits)
        find_leaves(self.columns, trees.nodes.copy(), trees.starts, self.leaves, first)

    def scores(self, trees: Trees, base: float) -> np.ndarray:
        scores = np.full(self.columns.shape[1], base)
        add_weights(self.leaves, trees.leaf_starts, trees.nodes["weight"][trees.nodes["left"] == 0], scores)
        return scores


def _lengthened(words: np.ndarray, size: int) -> np.ndarray:
    """Return `words` with room for `size`: in place while memory lasts, so that no copy doubles it, then on disk."""
    if size <= len(words):
        return words
    roomy = allocate((2 * size,), words.dtype)  # In memory, this takes none until it is written to.
    if words.flags.owndata and not isinstance(roomy, np.memmap):
        words.resize(size, refcheck=False)
        return words
    roomy[: len(words)] = words
    return roomy.view(np.ndarray)
