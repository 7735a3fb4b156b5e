"""The arrays that the compiled loops share."""

from typing import NamedTuple

import numpy as np

LS, LOG, EXPO, ABS, TWEEDIE = range(5)
LOSSES = {"LS": LS, "Log": LOG, "Expo": EXPO, "Abs": ABS, "tweedie": TWEEDIE}
PLAIN, OPT, SIB = range(3)
ALGORITHMS = {"RGF": PLAIN, "RGF_Opt": OPT, "RGF_Sib": SIB}

GAP_BIN = 0
MAX_BINS = 255  # Besides that of gaps.
MAX_TREE_NODES = 2**16 - 1  # A leaf's ordinal fits in 16 bits.
WORD_BITS = 32
GRADIENT, HESSIAN, COUNT = range(3)  # The gradient is the loss's negative slope. Sums have a fourth column of padding.

NODE = np.dtype(
    [
        ("parent", np.int32),  # Nodes are numbered within their tree. The root is its own parent.
        ("left", np.int32),  # 0 for a leaf; the right child follows the left.
        ("born", np.int64),  # How many refits came before this node.
        ("cost", np.float64),  # reg_depth ** depth
        ("weight", np.float64),
        ("settled", np.float64),  # The weight after the last refit.
        ("anchor", np.float64),  # The weight that the penalty pulls towards.
        ("lightest", np.float64),  # The range of the weights of the leaves below; kept only in a monotone forest.
        ("heaviest", np.float64),
        # A node's split; for a leaf, the best one on offer.
        ("feature", np.int32),
        ("bin", np.int32),  # The last bin that goes left.
        ("threshold", np.float64),
        ("gain", np.float64),
        ("step_left", np.float64),
        ("step_right", np.float64),
        ("gap_left", np.bool_),
        ("direction", np.int8),  # 1 if the right side must be the heavier, -1 if the left, 0 if either may.
        # What the search knows of a leaf.
        ("searched", np.bool_),
        ("slot", np.int32),  # Its histogram's place in the pool; 0 if it has none.
        ("owed", np.float64),  # The steps that its histogram has taken and its rows have not yet.
        ("start", np.int64),  # Its rows are order[start:stop].
        ("stop", np.int64),
    ],
    align=True,
)


class Rules(NamedTuple):
    """One forest's parameters. Both penalties are already multiplied by the rows' total weight.

    power:          that of the Tweedie loss
    monotone:       whether any feature has a direction
    anchored:       grow each tree on the loss's second-order expansion at its start, and anchor the leaves
    search_rate:    the share of a split's steps that reaches the scores, and the anchors
    new_tree_ratio: what a new tree's gain counts for, against that of a further leaf
    feature_share:  the chance that a leaf may split on a feature
    threaded:       whether the loops may use numba's threads
    """

    loss: int
    power: float
    monotone: bool
    algorithm: int
    refit_penalty: float
    search_penalty: float
    reg_depth: float
    min_samples_leaf: int
    n_iter: int
    n_tree_search: int
    learning_rate: float
    max_trees: int
    anchored: bool
    search_rate: float
    new_tree_ratio: float
    feature_share: float
    seed: int
    threaded: bool


class Binned(NamedTuple):
    """The training rows' features as bins. A histogram has one *cell* for each bin of each feature.

    A feature whose rows nearly all share one bin is sparse: only its other rows are listed.

    columns:       (n_features, n_rows) uint8
    offsets:       (n_features + 1,) int64; feature f owns the cells offsets[f]:offsets[f + 1], its gaps' first
    low, high:     (n_cells,) float64, the least and greatest value in each bin
    dense:         (n_rows, n_dense) uint8, the dense features again, row by row
    dense_offsets: (n_dense,) uint32
    sparse_starts: (n_rows + 1,) int64; row i is in the cells sparse_cells[sparse_starts[i]:sparse_starts[i + 1]]
    sparse_cells:  (n_entries,) uint32
    unlisted:      (n_features,) int64, the cell that a sparse feature does not list; -1 for a dense one
    directions:    (n_features,) int8, 1 if the score must rise with the feature, -1 if it must fall, else 0
    """

    columns: np.ndarray
    offsets: np.ndarray
    low: np.ndarray
    high: np.ndarray
    dense: np.ndarray
    dense_offsets: np.ndarray
    sparse_starts: np.ndarray
    sparse_cells: np.ndarray
    unlisted: np.ndarray
    directions: np.ndarray


class Leaves(NamedTuple):
    """Each row's leaf in each tree, as its *ordinal* among that tree's leaves, in as few bits as the tree needs.

    Of a tree's n words, word i holds row i in its lowest field, row n + i in the next, and so on. Neighbouring rows
    are thus unpacked by the same shift, many to an instruction.

    words:  (at least starts[-1],) uint32
    starts: (n_trees + 1,) int64; tree t owns words[starts[t]:starts[t + 1]]
    bits:   (n_trees,) int64, the width of each tree's fields
    """

    words: np.ndarray
    starts: np.ndarray
    bits: np.ndarray


class Targets(NamedTuple):
    """Each training row's label, weight and misfit, all (n_rows,) float64.

    The misfit stands in for the score p: it is `y - p` for LS and Abs, `exp(-y * p)` for Log and Expo, and `exp(p)` for
    Tweedie, so that moving a leaf takes one addition or multiplication a row, and no exponential.
    """

    y: np.ndarray
    weight: np.ndarray
    misfit: np.ndarray


class Workspace(NamedTuple):
    """The split search's scratch space.

    slopes: (n_rows, 3) float64, each row's gradient, hessian and count
    orders: (n_tree_search, n_rows) uint32, the rows of each growing tree, leaf by leaf
    spare:  (n_rows,) uint32
    pool:   (n_slots, n_cells, 4) float64, histograms; slot 0 is that of all rows
    cursor: (1,) int64, the slot that was taken last
    """

    slopes: np.ndarray
    orders: np.ndarray
    spare: np.ndarray
    pool: np.ndarray
    cursor: np.ndarray
