"""A forest member's forward pass."""

import numpy as np
import polars as pl

from growboost.models import Forest, Member, Schema
from growboost.train.core.problem import chunk_rows
from growboost.train.forest.encoding.encode import channels
from growboost.train.forest.kernels.routing import add_trees
from growboost.train.forest.threads import count_threads, map_threads

_BLOCK_ROWS = 1_024  # A block of rows stays in the cache while every tree reads it.


def raw_scores(member: Member, schema: Schema, features: pl.DataFrame, n_jobs: int | None) -> np.ndarray:
    """Return (n_rows, n_raw) float64, before the link."""
    forest, encoder = member.body, member.encoder
    assert isinstance(forest, Forest)
    trees = (forest.starts, forest.output, forest.feature, forest.threshold, forest.gap_left, forest.left, forest.value)
    scores = np.tile(forest.constant, (len(features), 1))
    step = chunk_rows(encoder.n_channels)
    for start in range(0, len(features), step):
        x = np.stack(list(channels(encoder, schema, features.slice(start, step))), axis=1, dtype=np.float64)
        own = scores[start : start + step]
        blocks = [(x[row : row + _BLOCK_ROWS], own[row : row + _BLOCK_ROWS]) for row in range(0, len(x), _BLOCK_ROWS)]
        map_threads(lambda block: add_trees(block[0], *trees, block[1]), blocks, count_threads(n_jobs))
    return scores
