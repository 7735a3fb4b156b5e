"""Which coalitions to score for Shapley values, and how their scores become each column's contribution.

A *coalition* is the set of columns that keep the row's own value while the others take the typical one.
"""

import math
from functools import lru_cache

import numpy as np

COALITIONS = 1024  # Scored for a row, unless MIN_ORDERS needs more.
MIN_ORDERS = 4
CANDIDATE_ORDERS = 1024
WIDE = 40  # A row with more untypical columns than this gets few orders.
SEED = 0


class AllCoalitions:
    """Exact Shapley values. Coalition i holds the columns whose bits are set in i."""

    def __init__(self, n_columns: int) -> None:
        self.count = 2**n_columns
        bits = 1 << np.arange(n_columns)
        self._members = (np.arange(self.count) & bits[:, None]) > 0
        self._joined = np.nonzero(self._members)[1].reshape(n_columns, self.count // 2)
        self._before = self._joined - bits[:, None]
        by_size = np.array([1 / (n_columns * math.comb(n_columns - 1, size)) for size in range(n_columns)])
        self._weights = by_size[self._members.sum(axis=0)[self._before]]

    def members(self, start: int, stop: int) -> np.ndarray:
        """Which columns the coalitions from `start` to `stop` hold, as an (n_columns, n_coalitions) mask."""
        return self._members[:, start:stop]

    def shares(self, scores: np.ndarray) -> np.ndarray:
        """Every coalition's scores, (count, n_scores), to each column's contribution, (n_columns, n_scores)."""
        return np.einsum("cj,cjs->cs", self._weights, scores[self._joined] - scores[self._before])


class SampledOrders:
    """What each column adds on joining, averaged over seeded orders in which the columns join one by one.

    Each order comes with its reverse, which makes the result exact where columns interact only in pairs.
    Coalition 0 is empty and the last is whole; between them lie each order's first 1 to n_columns - 1 columns.
    """

    def __init__(self, n_columns: int, n_orders: int) -> None:
        turns = _balanced_orders(n_columns, n_orders // 2)
        self._turns = np.vstack([turns, n_columns - 1 - turns]).astype(np.int32)
        self._steps = n_columns - 1
        self.count = len(self._turns) * self._steps + 2
        between = np.arange(1, self.count - 1).reshape(-1, self._steps)
        self._paths = np.pad(between, ((0, 0), (1, 1)), constant_values=((0, 0), (0, self.count - 1)))
        self._kept = self._members(np.arange(self.count)) if self.count <= COALITIONS + 2 else None

    def members(self, start: int, stop: int) -> np.ndarray:
        return self._members(np.arange(start, stop)) if self._kept is None else self._kept[:, start:stop]

    def _members(self, coalitions: np.ndarray) -> np.ndarray:
        order = np.clip((coalitions - 1) // self._steps, 0, len(self._turns) - 1)
        return np.less(self._turns[order].T, coalitions - order * self._steps, order="C")

    def shares(self, scores: np.ndarray) -> np.ndarray:
        gains = np.diff(scores[self._paths], axis=1)
        return np.take_along_axis(gains, self._turns[:, :, None], axis=1).mean(axis=0)


Plan = AllCoalitions | SampledOrders


def _balanced_orders(n_columns: int, n_orders: int) -> np.ndarray:
    """Each column's turn in each order, (n_orders, n_columns).

    From seeded candidates, each order is the one least like those taken and their reverses (kernel herding), which
    about halves the error of random orders. Wide rows get too few orders to gain from that.
    """
    rng = np.random.default_rng(SEED)
    if n_columns > WIDE:
        return rng.random((n_orders, n_columns)).argsort(axis=1)
    candidates = rng.random((CANDIDATE_ORDERS, n_columns)).argsort(axis=1)
    before = np.packbits(candidates[:, :, None] < candidates[:, None, :], axis=2)
    # Two orders look alike to a column by how many others they put on the same side of it.
    likeness = (1 + 6 / n_columns) ** np.arange(n_columns)
    likeness += likeness[::-1]
    crowding, taken = np.zeros(len(candidates)), []
    for _ in range(n_orders):
        taken.append(crowding.argmin())
        crowding += likeness[np.bitwise_count(before ^ before[taken[-1]]).sum(axis=2)].sum(axis=1)
    return candidates[taken]


@lru_cache(maxsize=64)
def plan_for(n_columns: int) -> Plan:
    """Enumerate where that costs no more than sampling would."""
    if n_columns <= math.log2(COALITIONS):
        return AllCoalitions(n_columns)
    return SampledOrders(n_columns, max(MIN_ORDERS, COALITIONS // (n_columns - 1)))
