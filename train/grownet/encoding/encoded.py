"""Rows as the trainer reads them."""

from dataclasses import dataclass, replace

import numpy as np

from growboost.models import Encoder, Schema
from growboost.train.core.problem import Rows
from growboost.train.grownet.encoding.knots import find_positions
from growboost.train.losses import Loss
from growboost.train.runtime.memory import allocate


@dataclass(frozen=True, eq=False)
class Encoded:
    """A *unit* is what must stay together in a batch: a query, or else a row.

    positions: (n_rows + 1, n_features) float32, in memory or memory-mapped
    labels:    (n_rows + 1, 1 + n_labels) float32: the row's weight, then the loss's labels
    queries:   (n_queries + 1,), where each query's adjacent rows start, or None

    The last row is all zero. It pads a batch, and its weight of zero keeps it from counting.
    """

    positions: np.ndarray
    labels: np.ndarray
    queries: np.ndarray | None

    def __len__(self) -> int:
        return len(self.labels) - 1

    @property
    def n_units(self) -> int:
        return len(self) if self.queries is None else len(self.queries) - 1

    @property
    def longest_unit(self) -> int:
        return 1 if self.queries is None else int(np.diff(self.queries).max())

    def sizes(self, units: np.ndarray) -> np.ndarray:
        assert self.queries is not None
        return self.queries[units + 1] - self.queries[units]

    def rows_of(self, units: np.ndarray) -> np.ndarray:
        return units if self.queries is None else spans(self.queries[units], self.sizes(units))

    def take(self, units: np.ndarray) -> "Encoded":
        rows = np.append(self.rows_of(units), len(self))
        queries = None if self.queries is None else np.append(0, self.sizes(units).cumsum())
        return Encoded(np.asarray(self.positions).take(rows, 0), self.labels.take(rows, 0), queries)

    def sample(self, n_rows: int) -> "Encoded":
        """Return random units that hold about `n_rows` rows, always the same ones."""
        if n_rows >= len(self):
            return self
        n_units = max(1, self.n_units * n_rows // len(self))
        return self.take(np.sort(np.random.default_rng(0).choice(self.n_units, n_units, replace=False)))


def encode(rows: Rows, blank: Encoder, schema: Schema, loss: Loss, mean_weight: float) -> Encoded:
    labels, queries, order = encode_labels(rows, loss, mean_weight)
    positions = allocate((len(rows) + 1, len(blank.numbers) + len(blank.categories)), np.float32)
    positions[-1] = 0
    destination = None if order is None else np.argsort(order)
    start = 0
    for chunk in rows.chunks():
        span = slice(start, start + chunk.height)
        positions[span if destination is None else destination[span]] = find_positions(blank, schema, chunk)
        start = span.stop
    return Encoded(positions, labels, queries)


def encode_labels(
    rows: Rows, loss: Loss, mean_weight: float
) -> tuple[np.ndarray, np.ndarray | None, np.ndarray | None]:
    """Return `Encoded`'s labels and queries, and the order of rows that brings each query together."""
    y, weight = rows.y, None if rows.weight is None else rows.weight / mean_weight
    queries = order = None
    if rows.group is not None:
        order = np.argsort(rows.group, kind="stable")
        _, starts, sizes = np.unique(rows.group[order], return_index=True, return_counts=True)
        y, queries = y[order], np.append(starts, len(rows))
        if weight is not None:  # A pair or a list has one weight, so a query weighs as the mean of its rows.
            weight = np.repeat(np.add.reduceat(weight[order], starts) / sizes, sizes)
    y = loss.labels(y, queries)
    labels = np.zeros((len(rows) + 1, 1 + y.shape[1]), np.float32)
    labels[:-1, 0], labels[:-1, 1:] = 1 if weight is None else weight, y
    return labels, queries, order


def cut_long_queries(rows: Rows, limit: int) -> Rows:
    """Deal the rows of each query that has more than `limit` into random equal parts, each a query of its own."""
    if rows.group is None or (sizes := np.bincount(rows.group)).max() <= limit:
        return rows
    n_parts = -(-sizes // limit)
    order = np.lexsort((np.random.default_rng(0).permutation(len(rows)), rows.group))
    part = np.argsort(order) % n_parts[rows.group]
    return replace(rows, group=(n_parts.cumsum() - n_parts)[rows.group] + part)


def spans(starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Return `range(start, start + size)` for each start and size, joined."""
    return np.repeat(starts - (sizes.cumsum() - sizes), sizes) + np.arange(sizes.sum())
