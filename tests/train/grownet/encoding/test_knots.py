import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from growboost.models import Curve
from growboost.train.grownet.encoding.knots import curve_positions, place_knots


def curve_of(values, n_bins=16):
    return Curve(*place_knots(np.asarray(values, float), n_bins), np.empty(0), np.empty(0))


@given(st.lists(st.floats(), min_size=1, max_size=60))
def test_any_column_gets_usable_knots_and_ordered_positions(values):
    curve, values = curve_of(values), np.sort(values)
    assert len(curve.knots) >= 2
    assert np.isfinite(1 / np.diff(curve.knots)).all()
    assert (np.diff(curve.knots) > 0).all()
    positions, gaps = curve_positions(curve, values), np.isnan(values)
    assert (positions[gaps] == 0).all()
    assert ((positions[~gaps] >= 1) & (positions[~gaps] <= len(curve.knots))).all()
    assert (np.diff(positions[~gaps]) >= 0).all()


def test_a_spike_of_zeros_leaves_the_knots_to_the_other_values():
    assert len(curve_of(np.append(np.zeros(9_000), np.arange(1, 1001))).knots) >= 16


def test_large_close_values_stay_apart():
    seconds = 1_700_000_000 + np.arange(200.0)
    assert (np.diff(curve_positions(curve_of(seconds), seconds)) > 0).all()


@pytest.mark.parametrize("n_bins", [1, 48, 250, 400])
def test_many_values_get_the_positions_that_each_gets_among_few(n_bins):
    rng = np.random.default_rng(n_bins)
    seen = np.concatenate([rng.standard_cauchy(6000), rng.integers(5, size=2000)])
    curve = Curve(*place_knots(seen, n_bins), None, None)
    values = np.concatenate([seen, [np.nan, np.inf, -np.inf, 1e300, -1e300]])
    among_few = np.concatenate([curve_positions(curve, part) for part in np.array_split(values, 10)])
    np.testing.assert_allclose(curve_positions(curve, values), among_few, rtol=1e-14)
