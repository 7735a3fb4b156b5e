"""Each row's reasons: Shapley values through the graph, against a made-up row of typical values.

A *coalition* is the set of columns that keep the row's own value while the others take the typical one. A column
whose value is already typical changes no coalition, so it gets 0 and costs nothing. Each row is scored in calls of
its own, with coalitions that depend on nothing but the row, so its reasons are the same in any batch.
"""

import math
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from growboost.models import LINKS, InputError, Schema

if TYPE_CHECKING:
    from growboost.serve.predictor import Predictor

COALITIONS = 1024  # Scored for a row, unless MIN_ORDERS needs more.
MIN_ORDERS = 4
CELLS_A_CALL = 1 << 20
SEED = 0
SMALLEST_PROBABILITY = 1e-37  # Near the least that a float32 holds.
CANDIDATE_ORDERS = 1024
WIDE = 40  # A row with more untypical columns than this gets few orders.
LOGISTIC_ORDERS = 512


class AllCoalitions:
    """Exact Shapley values. Coalition i holds the columns whose bits are set in i."""

    def __init__(self, n_columns: int) -> None:
        self.count = 2**n_columns
        bits = 1 << np.arange(n_columns)
        self._members = (np.arange(self.count)[:, None] & bits) > 0
        self._joined = np.nonzero(self._members.T)[1].reshape(n_columns, self.count // 2)
        self._before = self._joined - bits[:, None]
        by_size = np.array([1 / (n_columns * math.comb(n_columns - 1, size)) for size in range(n_columns)])
        self._weights = by_size[self._members.sum(axis=1)[self._before]]

    def members(self, coalitions: np.ndarray) -> np.ndarray:
        """(n_coalitions,) indices to a (n_coalitions, n_columns) mask."""
        return self._members[coalitions]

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

    def members(self, coalitions: np.ndarray) -> np.ndarray:
        order = np.clip((coalitions - 1) // self._steps, 0, len(self._turns) - 1)
        return self._turns[order] < (coalitions - order * self._steps)[:, None]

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


def explain(predictor: "Predictor", numeric: np.ndarray, categorical: np.ndarray, k: int) -> pl.DataFrame:
    """Each row's `k` largest contributions, or all of them if the model has fewer columns.

    The columns are `reason_<i>` and `contribution_<i>`, then `contribution_rest` and `baseline`. They add up to the
    prediction; for a classifier, to the probability of the positive class, or of the predicted one among several.
    A model with several outputs has all these columns for each, with the output's suffix: `reason_1_q0.9`.

    numeric:     (n_rows, n_numeric) float64
    categorical: (n_rows, n_categorical) object
    """
    if not isinstance(k, int | np.integer) or k < 1:
        raise InputError(f"The number of reasons must be a whole number of 1 or more, not {k!r}.")
    schema = predictor.schema
    k = min(k, len(schema.columns))
    shape = (len(schema.outputs), len(numeric))
    reasons, top = np.empty((*shape, k), np.int64), np.empty((*shape, k))
    rest, baseline = np.empty(shape), np.empty(shape)
    typical = _typical_row(schema)
    for row in range(len(numeric)):
        shares, baseline[:, row] = _contributions(predictor, (numeric[row], categorical[row]), typical)
        reasons[:, row] = np.argsort(-np.abs(shares), axis=1, kind="stable")[:, :k]
        top[:, row] = np.take_along_axis(shares, reasons[:, row], axis=1)
        np.put_along_axis(shares, reasons[:, row], 0.0, axis=1)
        rest[:, row] = shares.sum(axis=1)

    names = pl.Series([column.name for column in schema.columns])
    columns: dict[str, pl.Series | np.ndarray] = {}
    for output, name in enumerate(schema.outputs):
        suffix = name.removeprefix("prediction")
        for place in range(k):
            columns[f"reason_{place + 1}{suffix}"] = names.gather(reasons[output, :, place])
            columns[f"contribution_{place + 1}{suffix}"] = top[output, :, place]
        columns[f"contribution_rest{suffix}"] = rest[output]
        columns[f"baseline{suffix}"] = baseline[output]
    return pl.DataFrame(columns)


def _typical_row(schema: Schema) -> tuple[np.ndarray, np.ndarray]:
    return (
        np.array([column.typical for column in schema.numeric], dtype=np.float64),
        np.array([column.typical for column in schema.categorical], dtype=object),
    )


def _contributions(
    predictor: "Predictor", row: tuple[np.ndarray, np.ndarray], typical: tuple[np.ndarray, np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """One row's contributions, (n_outputs, n_columns), and the typical row's scores, (n_outputs,)."""
    differs = np.concatenate([row[0] != typical[0], row[1] != typical[1]])
    plan = plan_for(int(differs.sum()))
    n_numeric = len(row[0])
    parts = []
    for coalitions in np.array_split(np.arange(plan.count), math.ceil(plan.count * len(differs) / CELLS_A_CALL)):
        own = np.zeros((len(coalitions), len(differs)), dtype=bool)
        own[:, differs] = plan.members(coalitions)
        numeric = np.where(own[:, :n_numeric], row[0], typical[0])
        categorical = np.where(own[:, n_numeric:], row[1], typical[1])
        parts.append(predictor.scores(numeric, categorical))
    scores = np.concatenate(parts, dtype=np.float64)
    shares = np.zeros((len(predictor.schema.outputs), len(differs)))
    if not predictor.schema.classes:
        shares[:, differs] = plan.shares(scores).T
        return shares, scores[0]
    label = 1 if predictor.schema.task == "binary" else scores[-1].argmax()
    chance = scores[:, [label]]
    if differs.sum() <= WIDE:
        shares[:, differs] = plan.shares(chance).T
    else:
        against = np.delete(scores, label, axis=1).sum(axis=1, keepdims=True)
        log_odds = np.log((chance + SMALLEST_PROBABILITY) / (against + SMALLEST_PROBABILITY))
        shares[0, differs] = _logistic_shares(log_odds[0, 0], plan.shares(log_odds)[:, 0])
    return shares, chance[0]


def _logistic_shares(start: float, effects: np.ndarray) -> np.ndarray:
    """Shapley values of a probability whose log-odds are `start` plus the (n_columns,) `effects` of those who joined.

    A probability moves in a short stretch of each order, so a few orders credit whichever columns fell there. Log-odds
    move all along it. So the graph measures those, and the many orders that a probability needs are run here, cheaply.
    """
    n_orders = min(LOGISTIC_ORDERS, max(MIN_ORDERS, CELLS_A_CALL // len(effects)))
    orders = np.random.default_rng(SEED).permuted(np.tile(np.arange(len(effects)), (n_orders // 2, 1)), axis=1)
    orders = np.vstack([orders, orders[:, ::-1]])
    log_odds = start + np.pad(effects[orders].cumsum(axis=1), ((0, 0), (1, 0)))
    gains = np.diff(LINKS["sigmoid"](log_odds), axis=1)
    return np.bincount(orders.ravel(), gains.ravel()) / len(orders)
