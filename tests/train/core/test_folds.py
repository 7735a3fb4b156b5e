"""Folds and drawn shares part no unit and no query, and balance the classes."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from problems import make_rows

from growboost.train.core import folds


def rows_of(y, **codes):
    return replace(make_rows(pl.DataFrame({"x": np.zeros(len(y))}), y), **codes)


@settings(max_examples=40)
@given(st.lists(st.integers(1, 60), min_size=1, max_size=6), st.integers(2, 8))
def test_each_fold_has_its_share_of_each_class(counts, n_folds):
    y = np.repeat(np.arange(len(counts)), counts)
    fold = folds.assign_folds(rows_of(y), n_folds, True, np.random.default_rng(0))
    for members in (np.ones(len(y), bool), *(y == label for label in range(len(counts)))):
        assert np.ptp(np.bincount(fold[members], minlength=n_folds)) <= 1


@settings(max_examples=40)
@given(st.lists(st.tuples(st.integers(0, 30), st.integers(0, 90), st.integers(0, 2)), min_size=1, max_size=40))
def test_no_unit_or_query_is_parted_and_no_fold_is_needlessly_empty(triples):
    unit, group, y = np.array(triples).T
    rows, rng = rows_of(y, unit=unit, group=group), np.random.default_rng(0)
    fold = folds.assign_folds(rows, 4, False, rng)
    drawn = folds.draw_share(rows, 0.3, False, rng)
    for side in (fold, drawn):
        for codes in (unit, group):
            assert len(set(zip(codes, side, strict=True))) == len(set(codes))
    assert len(set(fold)) == min(4, len(set(folds.blocks(rows)))) and not drawn.all()


@pytest.mark.parametrize("n_placed", [20, 2000])
def test_units_of_uneven_size_still_balance_a_rare_class(monkeypatch, n_placed):
    monkeypatch.setattr(folds, "PLACED_BLOCKS", n_placed)
    rng = np.random.default_rng(0)
    unit = np.repeat(np.arange(600), rng.geometric(0.2, 600))
    rows = rows_of((unit % 20 == 0).astype(int), unit=unit)
    fold = folds.assign_folds(rows, 5, True, rng)
    np.testing.assert_allclose(np.bincount(fold), len(unit) / 5, rtol=0.05)
    np.testing.assert_allclose(np.bincount(fold, rows.y[:, 0]), rows.y.sum() / 5, rtol=0.3)
    drawn = folds.draw_share(rows, 0.2, True, rng)
    assert drawn.mean() == pytest.approx(0.2, abs=0.01) and rows.y[drawn].sum() / rows.y.sum() == pytest.approx(
        0.2, abs=0.06
    )
