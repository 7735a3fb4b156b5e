"""Which rows no split may part: copies of a row, and the rows of one entity."""

from dataclasses import replace
from typing import TypeVar

import numpy as np
import polars as pl

from growboost.models import Schema
from growboost.train.core.folds import blocks, dense, joined
from growboost.train.core.problem import Rows, Sample

AnyRows = TypeVar("AnyRows", bound=Rows)

BY_CHANCE = 0.1  # Equal rows are copies if independent columns would give under this share of their repeats.
FRACTION_CHANCE = 0.01  # How much less likely a measurement is to recur than a code or a count that no other row has.
AGREEMENT_ODDS = 2  # Copies agree on their target at no less than this many times the odds of any two rows.
CROWDED = 10  # Rows to each distinct one, beyond which a single disagreement shows that the table has few values.
FEWEST_DISTINCT, FEWEST_DISTINCT_IF_CROWDED = 20, 100  # Fewer distinct rows show that too.
LARGEST_CHAIN = 0.25  # The share of the rows that copies may tie together by linking entities or queries.


def with_copies(rows: AnyRows, hashes: np.ndarray, sample: Sample, schema: Schema) -> AnyRows:
    """Return `rows` with each set of copies inside one unit. `hashes` are of each row's features."""
    copies = _copies(rows, hashes, sample, schema)
    if copies is None:
        return rows
    if rows.unit is None and rows.group is None:
        return replace(rows, unit=copies)
    linked = replace(rows, unit=copies if rows.unit is None else joined(rows.unit, copies))
    return linked if np.bincount(blocks(linked)).max() <= LARGEST_CHAIN * len(rows) else rows


def codes(keys: np.ndarray) -> np.ndarray:
    """Return dense codes in the order of first appearance, which unlike a hash is the same with any polars."""
    table = pl.DataFrame({"key": keys}).with_row_index()
    return dense(table.select(pl.col("index").min().over("key")).to_series().to_numpy())


def _copies(rows: Rows, hashes: np.ndarray, sample: Sample, schema: Schema) -> np.ndarray | None:
    """Rows that are alike because the table has few values are no copies: new rows will repeat them too."""
    if pl.Series(hashes).n_unique() == len(hashes):
        return None
    alike, targets = codes(hashes), codes(pl.DataFrame(rows.y).hash_rows().to_numpy())
    # Parting the classes of equal features would train on one class of them and test on the other.
    equal = alike if schema.classes else codes(alike * len(rows) + targets)
    first, sizes = pl.Series(equal).arg_unique().to_numpy().astype(np.int64), np.bincount(equal)
    repeated, is_crowded = sizes > 1, CROWDED * len(sizes) < len(rows)
    if not repeated.any() or len(sizes) < (FEWEST_DISTINCT_IF_CROWDED if is_crowded else FEWEST_DISTINCT):
        return None
    in_sample = np.bincount(equal[np.searchsorted(rows.position, sample.position)], minlength=len(sizes))
    expected = len(rows) * _chance(rows.take(first[repeated]), in_sample[repeated], sample, schema, len(rows))
    is_copied = np.zeros(len(sizes), bool)
    is_copied[repeated] = expected < np.minimum(BY_CHANCE * (sizes[repeated] - 1), 0.5)
    suspects = np.isin(alike, alike[is_copied[equal]], kind="table")
    if not suspects.any():
        return None
    allowed = 0.0 if is_crowded else _disagreement_odds(targets) / AGREEMENT_ODDS
    n_same, n_different = _count_agreement(alike[suspects], targets[suspects])
    if n_different > allowed * n_same:
        return None
    return dense(np.where(is_copied[equal], equal, len(sizes) + np.arange(len(rows))))


def _chance(rows: Rows, own: np.ndarray, sample: Sample, schema: Schema, n_rows: int) -> np.ndarray:
    """The probability of each row if columns were independent. `own` is how many of the sample's rows equal it."""

    def labelled(features: pl.DataFrame, y: np.ndarray) -> list[pl.Series]:
        return [*features, *(() if schema.classes else map(pl.Series, y.T))]

    tallies = [np.unique(_keys(values), return_counts=True) for values in labelled(sample.features, sample.y)]
    chance, start = np.ones(len(rows)), 0
    for frame in rows.chunks():
        part = slice(start, start := start + len(frame))
        for values, (known, counts) in zip(labelled(frame, rows.y[part]), tallies, strict=True):
            keys = _keys(values)
            index = np.searchsorted(known, keys).clip(max=len(known) - 1)
            others = np.where(known[index] == keys, counts[index] - own[part], 0)
            is_fraction = values.dtype.is_float() and (values % 1 > 0).to_numpy()
            chance[part] *= others / len(sample) + np.where(is_fraction, FRACTION_CHANCE, 1.0) / n_rows
    return chance


def _keys(values: pl.Series) -> np.ndarray:
    return (values if values.dtype == pl.String else values.cast(pl.Float64)).hash().to_numpy()


def _disagreement_odds(targets: np.ndarray) -> float:
    """The odds that two different rows have different targets."""
    counts = np.bincount(targets).astype(np.float64)
    return float(len(targets) * (len(targets) - 1) / max(float(counts @ (counts - 1)), 1) - 1)


def _count_agreement(alike: np.ndarray, targets: np.ndarray) -> tuple[int, int]:
    """Count the rows whose target is that of a random row like them, and those whose target is not."""
    order = np.random.default_rng(0).permutation(len(alike))
    order = order[np.argsort(alike[order], kind="stable")]
    same = (np.diff(targets[order]) == 0)[np.diff(alike[order]) == 0]
    return int(same.sum()), int((~same).sum())
