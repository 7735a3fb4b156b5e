"""Writing and reading `Leaves`: which leaf each row reaches in each tree."""

import numpy as np

from growboost.train.forest.kernels.compiler import entry, inner, read_field
from growboost.train.forest.kernels.layout import Leaves
from growboost.train.forest.kernels.routing import sort_rows


@entry
def find_leaves(columns: np.ndarray, nodes: np.ndarray, starts: np.ndarray, leaves: Leaves, first_tree: int) -> None:
    """Fill `leaves` from `first_tree` on, for the binned rows `columns`."""
    n_rows = columns.shape[1]
    order, ordinals = np.empty(n_rows, np.uint32), np.empty(n_rows, np.uint32)
    for number in range(first_tree, len(leaves.bits)):
        tree, ordinal = nodes[starts[number] : starts[number + 1]], 0
        sort_rows(columns, tree, order, ordinals)
        for node in range(len(tree)):
            if not tree[node].left:
                for index in range(np.uint64(tree[node].start), np.uint64(tree[node].stop)):
                    ordinals[order[index]] = ordinal
                ordinal += 1
        words = leaves.words[leaves.starts[number] : leaves.starts[number + 1]]
        for index in range(len(words)):
            words[index] = 0
        for field in range(-(-n_rows // len(words))):
            own, shift = ordinals[field * len(words) : (field + 1) * len(words)], field * leaves.bits[number]
            for index in range(len(own)):
                words[index] |= own[index] << shift


@inner
def unpack(leaves: Leaves, number: int, first: int, last: int, ordinals: np.ndarray) -> None:
    """Fill `ordinals[first:last]` with those rows' leaves in tree `number`."""
    start, stop, bits = leaves.starts[number], leaves.starts[number + 1], leaves.bits[number]
    while first < last:
        field, word = divmod(first, stop - start)
        words = leaves.words[start + word : stop]
        own = ordinals[first : min(last, first + len(words))]
        for index in range(len(own)):
            own[index] = read_field(words[index], field * bits, (1 << bits) - 1)
        first += len(own)


@entry
def add_weights(leaves: Leaves, starts: np.ndarray, weights: np.ndarray, scores: np.ndarray) -> None:
    """Add to each row's score the weights of its leaves. Tree t's are weights[starts[t]:starts[t + 1]]."""
    ordinals = np.empty(len(scores), np.uint16)
    for number in range(len(leaves.bits)):
        own = weights[starts[number] : starts[number + 1]]
        unpack(leaves, number, np.int64(0), len(scores), ordinals)
        for row in range(len(scores)):
            scores[row] += own[ordinals[row]]
