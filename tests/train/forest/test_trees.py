"""Packed leaves give the scores of a plain walk down each tree, in memory and on disk."""

import numpy as np
import pytest

from growboost.train.forest.kernels.layout import NODE
from growboost.train.forest.trees import LeafIndex, Trees
from growboost.train.runtime import memory


def random_tree(n_leaves, random):
    """Node i splits into nodes 2i + 1 and 2i + 2."""
    tree = np.zeros(2 * n_leaves - 1, NODE)
    tree["left"][: n_leaves - 1] = 2 * np.arange(n_leaves - 1) + 1
    tree["feature"], tree["bin"] = random.integers(12, size=len(tree)), random.integers(100, 150, size=len(tree))
    tree["weight"] = random.normal(size=len(tree))
    return tree


def walk(tree, row):
    node = tree[0]
    while node["left"]:
        node = tree[node["left"] + (row[node["feature"]] > node["bin"])]
    return node["weight"]


@pytest.mark.parametrize("n_rows", [1, 33, 250])
@pytest.mark.parametrize("free_bytes", [10**9, 2000, 0])
def test_rows_keep_their_leaves_as_the_forest_grows(n_rows, free_bytes, monkeypatch):
    monkeypatch.setattr(memory, "ALWAYS_IN_MEMORY_BYTES", 0)
    monkeypatch.setattr(memory, "free_bytes", lambda: free_bytes)
    random = np.random.default_rng(0)
    columns = random.integers(1, 256, size=(12, n_rows), dtype=np.uint8)
    leaf_index, forest, expected = LeafIndex(columns, n_tree_search=1), [], np.full(n_rows, 0.5)
    for n_leaves in (2, 3, 4, 5, 17, 256, 257, 1025, 2**15, 2):
        for size in (2, n_leaves):  # The newest tree grows too.
            newest = random_tree(size, random)
            trees = Trees(np.concatenate([*forest, newest]), np.cumsum([0, *map(len, forest), len(newest)]))
            leaf_index.follow(trees)
        forest.append(newest)
        expected += [walk(newest, row) for row in columns.T]
        np.testing.assert_array_equal(leaf_index.scores(trees, 0.5), expected)
    words = leaf_index.leaves.words
    assert isinstance(words.base, np.memmap) == (16 * leaf_index.leaves.starts[-1] > free_bytes)
    assert n_rows < 250 or leaf_index.leaves.starts[1] == 8  # Two leaves take one bit a row.
