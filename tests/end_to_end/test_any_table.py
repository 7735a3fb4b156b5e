"""For any small table of mixed types, every path gives the same scores, or `train` says what is wrong."""

from datetime import date, datetime

import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from paths import QUICK, Shipped

WORDS = st.sampled_from(["a", "b", "None", "Zürich", "東京", 'say "hi"', "x,y", "two\nlines", "=1+1", "🙂"])
VALUES = {
    pl.Float64: st.one_of(st.floats(), st.floats(-3, 3)),
    pl.Int64: st.one_of(st.integers(-(2**53), 2**53), st.integers(-2, 2)),
    pl.Boolean: st.booleans(),
    pl.String: WORDS,
    pl.Date: st.dates(date(1900, 1, 1), date(2200, 1, 1)),
    pl.Datetime("us"): st.datetimes(datetime(1950, 1, 1), datetime(2100, 1, 1)).map(lambda t: t.replace(microsecond=0)),
}
TARGETS = {pl.Float64: st.floats(-1e6, 1e6), pl.Int64: st.integers(-1, 2), pl.Boolean: st.booleans(), pl.String: WORDS}


@st.composite
def tables(draw):
    """Return a training table, and rows to score, which may hold values and gaps that training never saw."""
    n_rows = draw(st.sampled_from([30, 45, 12, 3]))
    types = draw(st.lists(st.sampled_from(list(VALUES)), min_size=1, max_size=4))
    target_type = draw(st.sampled_from(list(TARGETS)))

    def column(dtype, values, count):
        values = st.one_of(values, st.none()) if draw(st.booleans()) else values
        return pl.Series(draw(st.lists(values, min_size=count, max_size=count)), dtype=dtype)

    def features(count):
        return pl.DataFrame({f"c{index}": column(dtype, VALUES[dtype], count) for index, dtype in enumerate(types)})

    return features(n_rows).with_columns(y=column(target_type, TARGETS[target_type], n_rows)), features(4)


def nothing_to_learn(table):
    table = table.fill_nan(None).filter(pl.any_horizontal(pl.all().is_not_null()))
    varied = (column.n_unique() > 1 for column in table.drop("y").with_columns(pl.col(pl.Float64).fill_nan(None)))
    return table["y"].drop_nulls().n_unique() < 2 or not any(varied)


@pytest.mark.parametrize("kind", QUICK)
@settings(max_examples=25, suppress_health_check=list(HealthCheck))
@given(tables())
def test_paths_agree_or_training_explains(cli, tmp_path_factory, kind, drawn):
    (table, new), folder = drawn, tmp_path_factory.mktemp("table")
    if nothing_to_learn(table):
        table.write_csv(folder / "t.csv")
        said = cli("train", folder / "t.csv", "--target", "y", "-o", folder / "m", *QUICK[kind], fails=True).err
        assert said.splitlines()[-1].startswith("Error: ") and "t.csv" in said.splitlines()[-1]
    else:
        Shipped(cli, folder, table, *QUICK[kind]).scores(pl.concat([table.drop("y"), new]))
