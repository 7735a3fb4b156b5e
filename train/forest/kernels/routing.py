"""Sending rows down trees."""

import numpy as np

from growboost.train.forest.kernels.compiler import entry, inner
from growboost.train.forest.kernels.layout import GAP_BIN

MOST_SWEPT_NODES = 255


@entry
def find_bins(values: np.ndarray, edges: np.ndarray, bins: np.ndarray) -> None:
    """Fill `bins` by binary search in `edges`, which are ascending and padded with infinity to `MAX_BINS`."""
    for row in range(len(values)):
        value, below = values[row], np.uint64(0)
        for shift in range(7, -1, -1):
            step = np.uint64(1 << shift)
            below += step * np.uint64(edges[below + step - np.uint64(1)] < value)
        bins[row] = below + np.uint64(1) if value == value else np.uint64(GAP_BIN)


@inner
def partition(columns: np.ndarray, tree: np.ndarray, parent: int, order: np.ndarray, spare: np.ndarray) -> None:
    """Share a node's stretch of `order` between its children, each keeping its rows in ascending order."""
    node = tree[parent]
    column, last_left, gap_left = columns[node.feature], node.bin, node.gap_left
    middle, n_right = np.uint64(node.start), np.uint64(0)
    for index in range(np.uint64(node.start), np.uint64(node.stop)):
        row = order[index]
        goes_left = (column[row] <= last_left) & (gap_left | (column[row] != GAP_BIN))
        order[middle] = spare[n_right] = row  # Writing both sides avoids a branch that cannot be predicted.
        middle += np.uint64(goes_left)
        n_right += np.uint64(not goes_left)
    for index in range(n_right):
        order[middle + index] = spare[index]
    left, right = tree[node.left], tree[node.left + 1]
    left.start, left.stop, right.start, right.stop = node.start, middle, middle, node.stop


@inner
def sort_rows(columns: np.ndarray, tree: np.ndarray, order: np.ndarray, spare: np.ndarray) -> None:
    """Fill `order` with all rows, leaf by leaf, and give each node its stretch."""
    for row in range(len(order)):
        order[row] = row
    tree[0].start, tree[0].stop = 0, len(order)
    for node in range(len(tree)):
        if tree[node].left:
            partition(columns, tree, node, order, spare)


@entry
def add_trees(
    x: np.ndarray,
    starts: np.ndarray,
    output: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    gap_left: np.ndarray,
    left: np.ndarray,
    value: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Add a `Forest`'s trees to `scores`, (n_raw, n_rows), for the encoded rows `x`, (n_channels, n_rows).

    Each split of a small tree is put to all rows at once, in vector instructions. A large one walks each row down.
    """
    n_rows = x.shape[1]
    reached = np.empty(n_rows, np.int64)
    for number in range(len(output)):
        root, stop = np.int64(starts[number]), np.int64(starts[number + 1])
        if stop - root <= MOST_SWEPT_NODES:
            for row in range(n_rows):
                reached[row] = root
            for node in range(root, stop):  # A node comes before its children.
                if feature[node] >= 0:
                    line, bar, gaps_left, child = feature[node], threshold[node], gap_left[node], root + left[node]
                    for row in range(n_rows):
                        seen = x[line, row]
                        onward = child if (seen <= bar) | (gaps_left & (seen != seen)) else child + 1
                        reached[row] = onward if reached[row] == node else reached[row]
        else:
            for row in range(n_rows):
                place = np.uint64(root)
                while feature[place] >= 0:
                    seen = x[np.uint32(feature[place]), row]
                    goes_left = (seen <= threshold[place]) | (gap_left[place] & (seen != seen))
                    place = np.uint64(root + left[place] + 1 - goes_left)
                reached[row] = place
        line = output[number]
        for row in range(n_rows):
            scores[line, row] += value[np.uint64(reached[row])]
