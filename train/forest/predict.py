"""A forest member's forward pass."""

from functools import partial

import numpy as np
import polars as pl

from growboost.models import Encoder, Forest, Member, Schema
from growboost.train.core.problem import chunk_rows
from growboost.train.forest.encoding.encode import channels
from growboost.train.forest.kernels.routing import add_trees
from growboost.train.forest.threads import count_threads, map_threads

_BLOCK_ROWS = 512  # A block of rows stays in the cache while every tree reads it.


def raw_scores(member: Member, schema: Schema, features: pl.DataFrame, n_jobs: int | None) -> np.ndarray:
    """Return (n_rows, n_raw) float64, before the link."""
    forest, encoder = member.body, member.encoder
    assert isinstance(forest, Forest)
    scores = np.empty((len(features), len(forest.constant)))
    step = chunk_rows(encoder.n_channels)
    for start in range(0, len(features), step):
        x = encoded_rows(encoder, schema, features.slice(start, step))
        blocks = [x[row : row + _BLOCK_ROWS] for row in range(0, len(x), _BLOCK_ROWS)]
        parts = map_threads(partial(forest_scores, forest), blocks, count_threads(n_jobs))
        np.concatenate(parts, out=scores[start : start + step])
    return scores


def encoded_rows(encoder: Encoder, schema: Schema, features: pl.DataFrame) -> np.ndarray:
    """Return (n_rows, n_channels) float64."""
    return np.stack(list(channels(encoder, schema, features)), dtype=np.float64).T


def forest_scores(forest: Forest, x: np.ndarray) -> np.ndarray:
    """Return the (n_rows, n_raw) raw scores of encoded rows."""
    trees = (forest.starts, forest.output, forest.feature, forest.threshold, forest.gap_left, forest.left, forest.value)
    scores = np.repeat(forest.constant[:, None], len(x), axis=1)
    add_trees(np.ascontiguousarray(x.T), *trees, scores)
    return scores.T
