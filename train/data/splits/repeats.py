"""Finding an id that repeats and goes with the target, so that a random split tests only ids that the model knows."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from growboost.models import Schema
from growboost.tables import Chunk
from growboost.tables.columns.conform import is_flat
from growboost.tables.columns.identifiers import are_even, could_be_codes
from growboost.train.core.problem import Sample
from growboost.train.data.splits.units import codes

FEWEST_ROWS = 200
FEWEST_IDS = 30
FEWEST_ADJACENT_IDS = 15  # Where each value's rows lie together, fewer values already look like ids.
LARGEST_SHARE = 0.1
EVEN_IDS, EVEN_SHARE = 100, 0.3  # Ids are as spread as this many of one size, or this share of their number.
REPEATING_SHARE = 0.2
OWN_SHARE = 0.1  # The least share of the target's variance that goes with the id.


@dataclass(frozen=True, eq=False)
class RepeatingId:
    """`codes` are the column's values for each row of the table's sample."""

    column: str
    codes: np.ndarray


def repeating_id(schema: Schema, sample: Sample, sampled_chunk: Chunk, labelled: np.ndarray) -> RepeatingId | None:
    """Columns that are no features count too: others may identify the same person. `labelled` masks the chunk."""
    if len(sample) < FEWEST_ROWS:
        return None
    y = sample.y[:, 0]
    y = (y == np.bincount(y.astype(np.int64)).argmax()).astype(np.float64) if schema.classes else y
    columns = [sample.features[column.name] for column in schema.columns if column.type in ("number", "category")]
    present = set(sampled_chunk.table.columns)  # An earlier model may have left out others.
    unread = (sampled_chunk.frame[name] for name in schema.left_out if name in present)
    columns += [values.filter(labelled) for values in unread if is_flat(values) and not values.dtype.is_temporal()]
    once = slice(None) if sample.unit is None else np.unique(sample.unit, return_index=True)[1]  # Copies aside.
    shares = [_own_share(values[once], y[once]) for values in columns]
    if max(shares, default=0) < OWN_SHARE:
        return None
    best = columns[int(np.argmax(shares))]
    return RepeatingId(best.name, codes(best.hash().to_numpy()))


def _own_share(values: pl.Series, y: np.ndarray) -> float:
    """The share of the variance of `y` that each value has to itself; 0 for a column that does not look like ids.

    It is measured between neighbouring values, so that the smooth effect of an amount, such as an age, does not count.
    """
    if values.dtype.is_float() and (values.head(100) % 1 > 0).any():
        return 0.0
    by_value = pl.DataFrame({"value": values, "y": y}).group_by("value")
    ids = by_value.agg(pl.len(), mean=pl.col("y").mean(), variance=pl.col("y").var(ddof=0)).sort("value")
    sizes = ids["len"].to_numpy()
    if not _look_like_ids(values, sizes) or _are_amounts(ids["value"], sizes):
        return 0.0
    within = (ids["variance"] * ids["len"]).sum() / (len(y) - len(ids))
    means = ids["mean"].to_numpy()
    precision = 1 / (1 / sizes[1:] + 1 / sizes[:-1])
    excess = np.mean(precision * np.diff(means) ** 2) - within
    own = excess / (2 * precision.mean())
    is_clear = excess > 4 * np.sqrt(3 / len(ids)) * within
    return float(own / y.var()) if is_clear and (y.var() - within < 2 * own or not values.dtype.is_numeric()) else 0.0


def _are_amounts(distinct: pl.Series, sizes: np.ndarray) -> bool:
    """Equal amounts may well share a target, as the plots of one estate do, but new rows will bring them again."""
    if not distinct.dtype.is_numeric():
        return False
    numbers = distinct.cast(pl.Float64).to_numpy()
    is_finite = np.isfinite(numbers)
    return not (are_even(numbers[is_finite]) or could_be_codes(numbers[is_finite], sizes[is_finite]))


def _look_like_ids(values: pl.Series, sizes: np.ndarray) -> bool:
    """Whether there are many values, which repeat, and of which a few do not have most rows, as job titles would."""
    n_rows, n_ids = len(values), len(sizes)
    if n_ids < FEWEST_ADJACENT_IDS or sizes.max() > LARGEST_SHARE * n_rows or n_ids > (1 - REPEATING_SHARE) * n_rows:
        return False
    is_spread = n_rows**2 / np.square(sizes, dtype=np.float64).sum() >= min(EVEN_IDS, EVEN_SHARE * n_ids)
    return bool(is_spread and (n_ids >= FEWEST_IDS or len(values.rle()) == n_ids))
