"""The positive class, gaps among classes, and mistyped targets."""

import numpy as np
import polars as pl
import pytest
from preparing import noise, prepared

from growboost.models import InputError
from growboost.tables import ReadOptions
from growboost.train.data.targets.outliers import wild_rows


@pytest.mark.parametrize(
    ("rare", "common", "wanted", "positive"),
    [
        ("bad", "good", None, "bad"),
        ("stayed", "left", None, "stayed"),
        (1, 2, None, 1),
        (0, 1, None, 1),
        (0.0, 1.0, None, 1.0),
        (False, True, None, True),
        ("no", "YES", None, "YES"),
        ("bad", "good", "good", "good"),
        (0, 1, "0", 0),
        (False, True, "False", False),
    ],
)
def test_the_positive_class(rare, common, wanted, positive):
    schema = prepared(noise(50).with_columns(y=pl.Series([rare] * 10 + [common] * 40)), positive=wanted).problem.schema
    assert schema.classes == tuple(sorted([rare, common])) and schema.classes[schema.positive] == positive


def test_a_positive_class_must_be_one_of_two():
    with pytest.raises(InputError, match="'maybe' is not one of 'a', 'b'"):
        prepared(noise(50).with_columns(y=pl.Series(["a", "b"] * 25)), positive="maybe")
    with pytest.raises(InputError, match="the task is regression"):
        prepared(noise(50), positive="a")


def test_a_class_that_may_be_a_gap_is_refused_until_that_is_settled(tmp_path):
    noise(60).with_columns(y=pl.Series(["EU", "NA", "None"] * 20)).write_csv(path := tmp_path / "t.csv")
    with pytest.raises(InputError, match=r"holds 'NA'.*--read gaps=NA .*--task multiclass"):
        prepared(path)
    assert prepared(path, task="multiclass").problem.schema.classes == ("EU", "NA", "None")
    assert prepared(path, read=ReadOptions.parse(["gaps=NA"])).problem.schema.classes == ("EU", "None")


@pytest.mark.parametrize("slip", [99_999, -999, 1_040])
@pytest.mark.parametrize("rows", [[5], [5, 70, 900]])
def test_a_mistyped_target_is_refused_by_its_row(slip, rows):
    table = noise(3000).with_columns(y=(100 + 10 * noise(3000)["y"]).scatter(rows, slip).scatter(0, None))
    with pytest.raises(InputError, match=f"is {slip} in row 6.*--keep-outliers"):
        prepared(table)
    assert len(prepared(table, keep_outliers=True).whole.train) == 2999


@pytest.mark.parametrize("n_rows", [100, 3000])
def test_heavy_tails_are_no_slips(n_rows):
    rng = np.random.default_rng(0)
    for _ in range(50):
        claims = rng.pareto(1.0, n_rows) * (rng.random(n_rows) < 0.1)
        for y in (
            claims,
            rng.lognormal(0, 2.5, n_rows),
            rng.standard_cauchy(n_rows),
            rng.negative_binomial(0.2, 0.1, n_rows),
        ):
            assert not wild_rows(y).any()
