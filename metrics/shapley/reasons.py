"""Each row's reasons: Shapley values of a model's scores, against a made-up row of typical values.

A column whose value is already typical changes no coalition, so it gets 0 and costs nothing. Each row is scored in
calls of its own, with coalitions that depend on nothing but the row, so its reasons are the same in any batch.
"""

from collections.abc import Callable

import numpy as np
import polars as pl

from growboost.metrics.shapley.coalitions import MIN_ORDERS, SEED, WIDE, plan_for
from growboost.models import LINKS, InputError, Schema

CELLS_A_CALL = 1 << 20
SMALLEST_PROBABILITY = 1e-37  # Near the least that a float32 holds.
LOGISTIC_ORDERS = 512

Scores = Callable[[np.ndarray, np.ndarray], np.ndarray]  # From numbers and texts to (n_rows, n_scores).


def explain(
    schema: Schema,
    score: Scores,
    numeric: np.ndarray,
    categorical: np.ndarray,
    k: int,
    *,
    adverse: bool = False,
    encode: Callable[[np.ndarray], np.ndarray] = lambda categorical: categorical,
) -> pl.DataFrame:
    """Each row's `k` largest contributions, or all of them if the model has fewer columns.

    The columns are `reason_<i>` and `contribution_<i>`, then `contribution_rest` and `baseline`. They add up to the
    prediction; for a classifier, to the probability of the positive class, or of the predicted one among several.
    A model with several outputs has all these columns for each, with the output's suffix: `reason_1_q0.9`.

    numeric:     (n_rows, n_numeric) float64
    categorical: (n_rows, n_categorical) object
    adverse:     list only columns that raise the positive class's probability; places that are left over hold null
    encode:      turns rows of texts into what `score` takes in their place
    """
    if not isinstance(k, int | np.integer) or k < 1:
        raise InputError(f"The number of reasons must be a whole number of 1 or more, not {k!r}.")
    if adverse and schema.task != "binary":
        raise InputError(
            f"Adverse reasons push a row towards the positive one of two classes, which a {schema.task} model does "
            "not have; ask for plain reasons."
        )
    k = min(k, len(schema.columns))
    shape = (len(schema.outputs), len(numeric))
    reasons, top = np.empty((*shape, k), np.int64), np.empty((*shape, k))
    rest, baseline = np.empty(shape), np.empty(shape)
    typical = (
        np.array([column.typical for column in schema.numeric], np.float64),
        encode(np.array([[column.typical for column in schema.categorical]], object))[0],
    )
    categorical = encode(categorical)
    for row in range(len(numeric)):
        shares, baseline[:, row] = _contributions(schema, score, (numeric[row], categorical[row]), typical)
        eligible = np.maximum(shares, 0) if adverse else shares
        reasons[:, row] = np.argsort(-np.abs(eligible), axis=1, kind="stable")[:, :k]
        top[:, row] = np.take_along_axis(eligible, reasons[:, row], axis=1)
        unlisted = np.take_along_axis(shares, reasons[:, row], axis=1) - top[:, row]
        np.put_along_axis(shares, reasons[:, row], unlisted, axis=1)
        rest[:, row] = shares.sum(axis=1)

    names = pl.Series([column.name for column in schema.columns])
    columns: dict[str, pl.Series | np.ndarray] = {}
    for output, name in enumerate(schema.outputs):
        suffix = name.removeprefix("prediction")
        for place in range(k):
            reason, contribution = names.gather(reasons[output, :, place]), pl.Series(top[output, :, place])
            if adverse:
                reason, contribution = (values.set(contribution == 0, None) for values in (reason, contribution))
            columns[f"reason_{place + 1}{suffix}"] = reason
            columns[f"contribution_{place + 1}{suffix}"] = contribution
        columns[f"contribution_rest{suffix}"] = rest[output]
        columns[f"baseline{suffix}"] = baseline[output]
    return pl.DataFrame(columns)


def n_characters(schema: Schema, categorical: np.ndarray) -> int:
    """The length of these rows' texts and lists. Each character costs the graph about what a cell does."""
    return sum(sum(map(len, categorical[:, index])) for index, own in enumerate(schema.categorical) if own.has_words)


def _contributions(
    schema: Schema, score: Scores, row: tuple[np.ndarray, np.ndarray], typical: tuple[np.ndarray, np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """One row's contributions, (n_outputs, n_columns), and the typical row's scores, (n_outputs,)."""
    differs = np.concatenate([row[0] != typical[0], row[1] != typical[1]])
    plan = plan_for(int(differs.sum()))
    n_numeric, parts = len(row[0]), []
    step = max(1, CELLS_A_CALL // (len(differs) + n_characters(schema, row[1][None])))
    for start in range(0, plan.count, step):
        members = plan.members(start, min(start + step, plan.count))
        own = np.zeros((len(differs), members.shape[1]), bool)
        own[differs] = members
        parts.append(score(_mixed(own[:n_numeric], row[0], typical[0]), _mixed(own[n_numeric:], row[1], typical[1])))
    scores = np.concatenate(parts, dtype=np.float64)
    shares = np.zeros((len(schema.outputs), len(differs)))
    if not schema.classes:
        shares[:, differs] = plan.shares(scores).T
        return shares, scores[0]
    label = schema.positive if schema.task == "binary" else scores[-1].argmax()
    chance = scores[:, [label]]
    if differs.sum() <= WIDE:
        shares[:, differs] = plan.shares(chance).T
    else:
        against = np.delete(scores, label, axis=1).sum(axis=1, keepdims=True)
        log_odds = np.log((chance + SMALLEST_PROBABILITY) / (against + SMALLEST_PROBABILITY))
        shares[0, differs] = _logistic_shares(log_odds[0, 0], plan.shares(log_odds)[:, 0])
    return shares, chance[0]


def _mixed(own: np.ndarray, row: np.ndarray, typical: np.ndarray) -> np.ndarray:
    """Return (n_coalitions, n_columns) values: the row's where the (n_columns, n_coalitions) mask says so."""
    return np.where(own, row[:, None], typical[:, None]).T


def _logistic_shares(start: float, effects: np.ndarray) -> np.ndarray:
    """Shapley values of a probability whose log-odds are `start` plus the (n_columns,) `effects` of those who joined.

    A probability moves in a short stretch of each order, so a few orders credit whichever columns fell there. Log-odds
    move all along it. So the model measures those, and the many orders that a probability needs are run here, cheaply.
    """
    n_orders = min(LOGISTIC_ORDERS, max(MIN_ORDERS, CELLS_A_CALL // len(effects)))
    orders = np.random.default_rng(SEED).permuted(np.tile(np.arange(len(effects)), (n_orders // 2, 1)), axis=1)
    orders = np.vstack([orders, orders[:, ::-1]])
    log_odds = start + np.pad(effects[orders].cumsum(axis=1), ((0, 0), (1, 0)))
    gains = np.diff(LINKS["sigmoid"](log_odds), axis=1)
    return np.bincount(orders.ravel(), gains.ravel()) / len(orders)
