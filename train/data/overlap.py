"""What validation rows share with the training rows, where that flatters the figures."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from growboost.tables.core.names import loose
from growboost.train.data.dataset import Dataset
from growboost.train.data.targets.labels import entity_ids

CHANCE_FACTOR, CHANCE_ROWS = 2, 5  # Equal rows are copies beyond this many times those expected, and this many more.
MOST_LATER_SHARE = 0.2


def table_overlaps(train: Dataset, valid: Dataset) -> Iterator[str]:
    """Yield a warning for shared entities, and one for copies of rows."""
    rows, entity = f"of the {len(valid.rows):,} rows of {valid.name}", train.schema.entity
    if entity is not None and loose(entity) in map(loose, valid.labels.frame.columns):
        known, ids = (entity_ids(data.labels, entity).gather(data.rows.position - 1) for data in (train, valid))
        if n_shared := (ids.is_in(known.implode()) & (ids != "")).sum():
            yield (
                f"{n_shared:,} {rows} share their {entity!r} with training rows, so the figures flatter the model "
                "on new ones; keep each entity in one table."
            )
    if n_copies := _count_copies(pl.Series(train.hashes), pl.Series(valid.hashes)):
        yield (
            f"{n_copies:,} {rows} are copies of training rows, so the figures flatter the model and it may overfit; "
            "remove them from one table."
        )


def period_overlaps(held_out: np.ndarray, times: np.ndarray, column: str) -> Iterator[str]:
    """Yield a warning if keeping rows together has left many training rows in the held-out period."""
    is_later = times[~held_out] > times[held_out].min()
    if is_later.mean() > MOST_LATER_SHARE:
        yield (
            f"{is_later.sum():,} of the {len(is_later):,} training rows are later by {column!r} than the first "
            "held-out one, so the figures are not those of a later period; for that, give its rows to --valid."
        )


def _count_copies(train: pl.Series, valid: pl.Series) -> int:
    """A new row equals a training row by chance about as often as a training row equals another."""
    n_equal = int(valid.is_in(train.filter(train.is_in(valid.implode())).implode()).sum())  # The small set is hashed.
    if n_equal <= CHANCE_ROWS:
        return 0
    expected = len(valid) * int(train.is_duplicated().sum()) / len(train)
    return n_equal if n_equal > CHANCE_FACTOR * expected + CHANCE_ROWS else 0
