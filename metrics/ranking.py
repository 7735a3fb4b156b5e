"""NDCG, with no loop over queries.

A row's gain is 2^grade - 1, or 0 for a negative grade, and a rank's discount is 1 / log2(rank + 1). Rows with equal
scores share their gains evenly, so row order never matters. A query with nothing relevant is left out, and a query
weighs the mean of its rows' weights.
"""

import numpy as np

from growboost.metrics.averages import as_columns, average, run_starts


def ndcg(y: np.ndarray, scores: np.ndarray, group: np.ndarray, k: int, weight: np.ndarray | None = None) -> float:
    """group: (n_rows,) query ids, in any order"""
    queries = Queries(y, group, weight)
    return float(average(queries.ndcg(scores, k)[:, -1], queries.weight))


class Queries:
    """Graded rows by query. Build it once to judge many sets of scores.

    Of the queries that hold something relevant:
    weight:     (n_judged,) or None
    first_rows: (n_judged,), where each begins
    """

    def __init__(self, y: np.ndarray, group: np.ndarray, weight: np.ndarray | None = None) -> None:
        _, first_rows, self._query, sizes = np.unique(group, return_index=True, return_inverse=True, return_counts=True)
        self.n_queries = len(sizes)
        grade = np.maximum(as_columns(y)[:, 0], 0)
        top = np.zeros(len(sizes))
        np.maximum.at(top, self._query, grade)
        # A query's gains are in units of its best row's, which leaves NDCG as it is and cannot overflow.
        self._gain = np.exp2(grade - top[self._query]) - np.exp2(-top)[self._query]
        self._evaluated = np.bincount(self._query, self._gain, len(sizes)) > 0
        self.n_judged = int(self._evaluated.sum())
        self.first_rows = first_rows[self._evaluated]
        self.weight = None if weight is None else (np.bincount(self._query, weight) / sizes)[self._evaluated]
        self._sorted_query = np.repeat(np.arange(len(sizes)), sizes)
        self._rank = np.arange(len(grade)) - (sizes.cumsum() - sizes)[self._sorted_query]
        self._ideal_gain = self._gain[self._order(grade)]

    def ndcg(self, scores: np.ndarray, k: int) -> np.ndarray:
        """(n_judged, depth): each query's NDCG@1, NDCG@2 and on, to `k` or the longest query's end."""
        score = as_columns(scores)[:, 0]
        order = self._order(score)
        ties = run_starts(self._sorted_query, score[order])
        tie_sizes = np.diff(ties, append=len(order))
        gain = np.repeat(np.add.reduceat(self._gain[order], ties) / tie_sizes, tie_sizes)
        return np.minimum(self._dcg(gain, k) / self._dcg(self._ideal_gain, k), 1.0)

    def _order(self, score: np.ndarray) -> np.ndarray:
        """Rows by query, then by falling score. Two plain sorts take a fraction of the time of `np.lexsort`."""
        by_score = np.argsort(-score)
        keys = self._query[by_score] * len(score) + np.arange(len(score))
        return by_score[np.sort(keys) - self._sorted_query * len(score)]

    def _dcg(self, sorted_gain: np.ndarray, k: int) -> np.ndarray:
        depth = min(k, self._rank.max(initial=0) + 1)
        shown = np.flatnonzero(self._rank < depth)
        gains = np.zeros((self.n_queries, depth))
        gains[self._sorted_query[shown], self._rank[shown]] = sorted_gain[shown]
        return (gains[self._evaluated] / np.log2(np.arange(depth) + 2)).cumsum(axis=1)
