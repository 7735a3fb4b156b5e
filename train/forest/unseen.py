"""Scoring a category that training never saw as the average of its column.

No one path down a tree is that average, but many trees can make it up. The channels of an unseen level are gaps, and
the splits on them send a gap to each side as often as they sent a row. One last split makes up what that leaves.
"""

from dataclasses import replace

import numpy as np
import scipy  # It loads `special`, which is slow, on first use.

from growboost.models import Encoder, Forest, Link
from growboost.train.core.problem import Problem
from growboost.train.forest.encoding.encode import Encoded
from growboost.train.forest.predict import encoded_rows, forest_scores

_N_ROWS = 1_024  # The rows over which a column's average is taken.
_NEGLIGIBLE = 0.02  # In standard deviations of the raw score.
_BISECTIONS = 40


def average_unseen(
    encoded: Encoded, forest: Forest, link: Link, n_rows: np.ndarray, problem: Problem
) -> tuple[Encoder, Forest]:
    """Return the encoder and the forest with each of `encoded.unseen` scored as its column's average.

    n_rows: (n_nodes,), the training rows that reached each node
    """
    encoder, unseen, features = encoded.encoder, encoded.unseen, problem.sample.features
    x = encoded_rows(encoder, problem.schema, features.sample(min(_N_ROWS, len(features)), seed=0))
    edges = len(encoder.numbers) + np.cumsum([0, *(category.values.shape[1] for category in encoder.categories)])
    used = np.unique(np.searchsorted(edges, forest.feature, side="right") - 1)
    spans = {index: slice(edges[index], edges[index + 1]) for index in used.tolist() if index in unseen}
    forest = replace(forest, gap_left=_shared_out(forest, n_rows, list(spans.values())))
    categories, stumps, raw = list(encoder.categories), [], forest_scores(forest, x)
    for index, span in spans.items():
        values = np.where(unseen[index][:, None], np.float32("nan"), categories[index].values)
        categories[index] = replace(categories[index], values=values)
        known, x[:, span] = x[:, span].copy(), np.nan
        shifts, x[:, span] = _shifts(forest_scores(forest, x), raw, link), known
        matters = np.abs(shifts) > _NEGLIGIBLE * raw.std(axis=0)
        stumps += [(output, span.start, shifts[output]) for output in np.flatnonzero(matters).tolist()]
    return replace(encoder, categories=tuple(categories)), _with_stumps(forest, stumps) if stumps else forest


def _shared_out(forest: Forest, n_rows: np.ndarray, spans: list[slice]) -> np.ndarray:
    """Return `gap_left`, such that a channel's splits so far have always sent gaps left as often as rows."""
    sizes = np.diff(forest.starts)
    shares = n_rows[np.repeat(forest.starts[:-1], sizes) + forest.left] / np.maximum(n_rows, 1)
    order = np.lexsort((np.repeat(forest.output, sizes), forest.feature))
    features, gap_left = forest.feature[order], forest.gap_left.copy()
    for channel in (channel for span in spans for channel in range(span.start, span.stop)):
        nodes = order[slice(*np.searchsorted(features, [channel, channel + 1]))]
        gap_left[nodes] = np.diff(np.round(np.cumsum(shares[nodes])), prepend=0) > 0
    return gap_left


def _shifts(raw: np.ndarray, wanted: np.ndarray, link: Link) -> np.ndarray:
    """Return what to add to each column of `raw` for it to predict, on average, what `wanted` does."""
    predict = {"identity": np.positive, "exp": np.exp}.get(link.name, scipy.special.expit)
    mean, low, high = predict(wanted).mean(axis=0), (wanted - raw).min(axis=0), (wanted - raw).max(axis=0)
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        is_above = predict(raw + middle).mean(axis=0) > mean
        low, high = np.where(is_above, low, middle), np.where(is_above, middle, high)
    return (low + high) / 2


def _with_stumps(forest: Forest, stumps: list[tuple[int, int, float]]) -> Forest:
    """Each stump is a raw score, a channel, and what a gap in that channel adds."""
    outputs, channels, shifts = zip(*stumps, strict=True)
    added = {
        "starts": forest.starts[-1] + 3 * np.arange(1, len(stumps) + 1),
        "output": outputs,
        "feature": [(channel, -1, -1) for channel in channels],
        "threshold": [(np.inf, 0, 0)] * len(stumps),
        "gap_left": [False] * 3 * len(stumps),
        "left": [(1, 0, 0)] * len(stumps),
        "value": [(0, 0, shift) for shift in shifts],
        "gain": [0] * 3 * len(stumps),
    }
    arrays = vars(forest)
    return replace(forest, **{k: np.append(arrays[k], np.array(new, arrays[k].dtype)) for k, new in added.items()})
