"""Each raw feature as a *position* in a table of its own: slot 0 for a gap or an unknown category, then 1, 2, ...

A number's knots take the slots from 1 on, and a value between two knots falls between their slots.
"""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl

from growboost.models import Curve, Encoder, Number, Schema
from growboost.train.features.raw import category_codes, number_values
from growboost.train.grownet.backend.threads import most_threads

TAIL_SHARES = np.array([0.001, 0.004, 0.996, 0.999])  # Extra knots, so that an outlier does not flatten its whole bin.
MAX_KNOT = 1e18  # In units of a column's spread. Two knots' difference must stay well within float32.
MIN_GAP = 1e-18
FEWEST_THREADED_ROWS = 4_000
FEWEST_COUNTED_ROWS = 6_000
PADDING = 16  # Rows that lie a power of two apart would evict each other from the cache as they are transposed.


def place_knots(values: np.ndarray, n_bins: int) -> tuple[float, float, np.ndarray]:
    """Return a `Curve`'s centre, scale and knots, with about as many of the finite `values` in each bin."""
    finite = np.sort(values[np.isfinite(values)].clip(-1e300, 1e300))
    if not len(finite):
        return 0.0, 1.0, np.array([0, 1], np.float32)
    low, centre, high = finite[(np.array([0.25, 0.5, 0.75]) * len(finite)).astype(int)]
    scale = 1 / max(high - low or (finite[-1] - finite[0]) / 2 or 1.0, 1e-300)
    distinct, counts = np.unique(finite, return_counts=True)
    if len(distinct) > n_bins + 1:
        mass = counts.astype(float)
        for _ in range(20):  # No tied value may weigh more than a bin, or a spike of zeros swallows the knots.
            mass = np.minimum(mass, mass.sum() / n_bins)
        shares = np.concatenate([np.linspace(0, 1, n_bins + 1), TAIL_SHARES[: 4 * (n_bins > 1)]])
        distinct = distinct[np.searchsorted(mass.cumsum() / mass.sum(), shares).clip(max=len(distinct) - 1)]
    knots = np.unique(_standardise(distinct, centre, scale).clip(-MAX_KNOT, MAX_KNOT))
    knots = knots[np.diff(knots, prepend=-np.inf) > MIN_GAP]
    return float(centre), float(scale), knots if len(knots) > 1 else np.array([0, 1], np.float32)


def curve_positions(curve: Curve, values: np.ndarray) -> np.ndarray:
    standard = _standardise(values, curve.centre, curve.scale)
    knots = curve.knots
    if len(values) >= FEWEST_COUNTED_ROWS and len(knots) < 256:
        positions = _interpolate(standard.clip(knots[0], knots[-1]), knots)
    else:
        positions = np.interp(standard, knots, np.arange(1.0, len(knots) + 1))
    positions[np.isnan(standard)] = 0
    return positions


def find_positions(encoder: Encoder, schema: Schema, features: pl.DataFrame, dtype: type = np.float32) -> np.ndarray:
    """Return (n_rows, n_features): the numbers' positions, then the categories'."""
    n_features = len(encoder.numbers) + len(encoder.categories)
    positions: np.ndarray = np.empty((n_features, features.height + PADDING), dtype)[:, :-PADDING]

    def place(index: int, number: Number) -> None:
        assert number.curve is not None
        positions[index] = curve_positions(number.curve, number_values(number, schema, features))

    if features.height < FEWEST_THREADED_ROWS:
        for index, number in enumerate(encoder.numbers):
            place(index, number)
    else:
        with ThreadPoolExecutor(most_threads()) as threads:
            list(threads.map(place, range(len(encoder.numbers)), encoder.numbers))
    for index, category in enumerate(encoder.categories, len(encoder.numbers)):
        positions[index] = category_codes(features[schema.categorical[category.column].name], category.levels)
    return positions.T


def _interpolate(standard: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """As `np.interp`, whose search mispredicts its branches. Comparing all values with each knot has none."""
    counts = np.zeros(len(standard), np.uint8)
    for knot in knots[1:]:
        counts += (standard >= knot).view(np.uint8)
    below, starts = counts.astype(np.intp), knots.astype(np.float64)
    positions: np.ndarray = standard - starts.take(below)
    positions *= np.append(1 / np.diff(starts), 0).take(below)
    positions += counts + np.uint8(1)
    return positions


def _standardise(values: np.ndarray, centre: float, scale: float) -> np.ndarray:
    with np.errstate(over="ignore"):  # What overflows is beyond the outer knots anyway.
        return ((values - centre) * scale).astype(np.float32)
