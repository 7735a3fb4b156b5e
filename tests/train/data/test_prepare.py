"""From a table to a problem: the task, the holdout, the sample, and tables too large to hold."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from preparing import Ears, days, noise, prepared

from growboost.models import InputError
from growboost.serve.scoring.drift import DriftCounter
from growboost.tables import to_inputs
from growboost.train.core.problem import narrowed
from growboost.train.core.run import Listener
from growboost.train.data.sources import reading, streaming
from growboost.train.data.splits import holdout
from growboost.train.data.targets.task import infer_task
from growboost.train.forest.settings import RGFSettings
from growboost.train.grownet.config.settings import GrowNetSettings
from growboost.train.runtime.processes import Processes


@pytest.mark.parametrize(
    ("values", "counts", "task"),
    [
        ([0, 1], [990, 10], "binary"),
        (["a", "b", "c"], [5, 5, 5], "multiclass"),
        ([10, 2, -1], [50, 50, 50], "multiclass"),
        (range(10), [98, 113, 103, 101, 98, 89, 96, 103, 97, 101], "multiclass"),  # Digits.
        (range(1, 8), [2118, 2833, 358, 27, 95, 174, 205], "multiclass"),  # Codes of uneven classes.
        ([200, 301, 404, 500, 503], [900, 300, 100, 30, 10], "multiclass"),
        (range(3, 10), [20, 163, 1457, 2198, 880, 175, 5], "regression"),  # Ratings.
        (range(8), [370, 360, 180, 60, 20, 2, 4, 1], "regression"),  # Counts.
        (range(0, 101, 10), [90, 9, 9, 9, 9, 9, 9, 9, 9, 9, 70], "regression"),
        ([3, 17, 40, 41, 90, 133], [1] * 6, "regression"),
        (range(1950, 2000), [20] * 50, "regression"),
        ([0.5, 1.5], [50, 50], "regression"),
    ],
)
def test_the_task_follows_from_the_target(values, counts, task):
    assert infer_task(pl.Series("count", np.repeat(values, counts)))[0] == task


def test_a_loss_for_amounts_settles_the_task():
    table = noise(90).with_columns(y=pl.int_range(90) % 3)
    assert prepared(table).problem.schema.task == "multiclass"
    assert prepared(table, kind=GrowNetSettings(loss="poisson")).problem.schema.task == "regression"


@settings(max_examples=25)
@given(st.lists(st.integers(1, 80), min_size=2, max_size=6), st.integers(0, 9))
def test_every_class_keeps_its_share_and_a_training_row(counts, seed):
    y = np.repeat(np.arange(len(counts)), counts)
    problem = prepared(noise(len(y)).with_columns(y=y), seed=seed, task="multiclass").problem
    held = [] if problem.valid is None else problem.valid.position
    assert sorted([*problem.train.position, *held]) == list(range(1, len(y) + 1))
    assert list(problem.sample.position) == list(problem.train.position)
    for label, count in enumerate(counts):
        kept = np.sum(problem.train.y == label)
        assert kept >= 1 and (kept == count if len(y) < 20 else abs(kept - 0.85 * count) <= 1)


def test_the_holdout_follows_the_seed_and_is_capped(monkeypatch):
    monkeypatch.setattr(holdout, "MAX_ROWS", 40)
    first, again, other = (list(prepared(noise(1000), seed=seed).problem.valid.position) for seed in (1, 1, 2))
    assert first == again != other and len(first) == 40


def test_nothing_is_held_out_when_nothing_is_chosen():
    problem = prepared(noise(100), kind=RGFSettings(l2=0.1, max_leaf=20)).problem
    assert problem.valid is None and len(problem.train) == 100


def test_queries_stay_whole_in_the_holdout_and_among_processes():
    table = noise(600).with_columns(q=pl.int_range(600) % 30, y=pl.col("y").abs().floor())
    problems = [prepared(table, group="q", processes=Processes(rank, 3)).problem for rank in range(3)]
    parts = [problems[0].valid, *(problem.train for problem in problems)]
    queries = [set((part.position - 1) % 30) for part in parts]
    assert sorted(query for part in queries for query in part) == list(range(30))
    assert [len(part) for part in parts] == [20 * len(part) for part in queries]
    assert all(list(problem.sample.position) == list(problems[0].sample.position) for problem in problems)


def test_weights_follow_their_rows_and_zero_leaves_a_row_out():
    problem = prepared(noise(100).with_columns(w=pl.int_range(100) % 5), weight="w").problem
    assert len(problem.train) + len(problem.valid) == 80
    np.testing.assert_array_equal(problem.train.weight, (problem.train.position - 1) % 5)


@pytest.mark.parametrize("direction", [1, -1])
def test_a_table_in_date_order_holds_out_its_latest_days(direction):
    table = noise(400).with_columns(day=days(np.arange(400)[::direction] // 10))
    result = prepared(table)
    train, valid = (table["day"][rows.position - 1] for rows in (result.problem.train, result.problem.valid))
    assert result.timeline.column == "day" and train.max() < valid.min() and len(valid) == 60
    assert len(result.timeline.whole.train) == 400 and result.timeline.whole.valid is None
    assert prepared(table, time="none").timeline is None
    assert prepared(table.sample(fraction=1.0, shuffle=True, seed=0)).timeline is None


def test_latest_rows_of_one_class_are_held_out_only_when_asked():
    table = noise(400).with_columns(day=days(np.arange(400)), y=(pl.col("y") > 0) & (pl.int_range(400) < 300))
    assert "random rows" in prepared(table).training.split
    assert prepared(table, time="day").timeline.column == "day"


def test_of_two_dates_in_order_the_closer_is_the_time():
    offsets = np.arange(400)
    due = days(offsets + 500 + np.random.default_rng(0).integers(30, size=400))
    assert prepared(noise(400).with_columns(due=due, day=days(offsets))).timeline.column == "day"


@pytest.mark.parametrize("name", ["day", "DateOfBirth"])
def test_what_a_date_holds_decides_whether_it_is_the_time(name):
    rng = np.random.default_rng(0)
    lately, decades = days(rng.integers(700, size=400)), days(np.arange(400) * 40 - 25_000)
    for columns in (
        {name: days(np.sort(rng.uniform(-25_000, -7_000, 400)))},
        {name: days(np.sort(rng.normal(-15_000, 4_000, 400)))},
        {name: decades, "sold": lately},
    ):
        table = noise(400).with_columns(**columns)
        assert prepared(table).timeline is None
        assert prepared(table, time=name).timeline.column == name
    assert prepared(noise(400).with_columns(sold=lately.sort(), built=decades.shuffle(0))).timeline.column == "sold"
    growing = days(np.sqrt(np.arange(400)) * 700 - 14_000)
    for log in (decades, growing, lately.sort()):
        assert prepared(noise(400).with_columns(log.alias(name))).timeline.column == name


def test_a_named_time_need_not_be_ordered_or_a_feature():
    table = noise(200).with_columns(t=np.random.default_rng(1).permutation(200), q=pl.int_range(200) // 5)
    result = prepared(table, time="t", drop=("t", "q"))
    assert set(table["t"][result.problem.valid.position - 1]) == set(range(170, 200))
    assert [column.name for column in result.problem.schema.columns] == ["x"]
    assert prepared(table.with_columns(t=-pl.col("t")), time="t", drop=("t", "q")).identity != result.identity
    ranked = prepared(table.with_columns(y=pl.int_range(200) % 2), time="t", group="q").problem
    assert not set(ranked.train.group) & set(ranked.valid.group)


@pytest.mark.parametrize(
    ("table", "roles", "words"),
    [
        (noise(50).with_columns(y=3.0), {}, "only the value 3"),
        (noise(50).with_columns(y=pl.lit("a")), {}, "only one class, 'a'"),
        (noise(50).with_columns(y=None), {}, "No row .* has a value for the target"),
        (noise(50).with_columns(x=1), {}, "No column .*'x' is constant"),
        (noise(0), {}, "no rows"),
        (noise(2001), {"task": "multiclass"}, "2,001 classes, and the limit is 2,000"),
        (noise(50), {"task": "binary"}, "50 classes, and a binary task takes two"),
        (noise(10_001).with_columns(q=1), {"group": "q"}, "10,001 rows, and the limit is 10,000"),
        (noise(50).with_columns(q=pl.int_range(50)), {"group": "q"}, "nothing to rank"),
        (noise(50), {"task": "ranking"}, "--group"),
        (noise(50), {"weight": "y"}, "'y' is given twice"),
        (noise(50).with_columns(w=0), {"weight": "w"}, "Every weight .* is zero"),
        (noise(50).with_columns(t=days([*range(30), None, *range(19)])), {"time": "t"}, "gap in row 31"),
        (noise(50).with_columns(t=pl.Series(["a", "b"] * 25)), {"time": "t"}, "'t' .* is text"),
        (noise(50).with_columns(t=days([1] * 50)), {"time": "t"}, "'t' .* is constant"),
        (noise(50).with_columns(t=pl.int_range(50), y=pl.int_range(50) > 45), {"time": "t"}, "too few rows, times"),
    ],
)
def test_refusals_name_their_cause(table, roles, words):
    with pytest.raises(InputError, match=words):
        prepared(table, **roles)


def test_only_a_column_that_gives_the_target_away_is_called_a_leak():
    rng = np.random.default_rng(0)
    table = noise(500).sort("y").with_columns(z=pl.col("y") + 0.4 * rng.normal(size=500), flag=rng.random(500) < 0.5)
    for data, leaks in [
        (table, []),
        (table.with_columns(twin=pl.col("y") ** 2), []),
        (table.with_columns(twin=pl.col("y").exp()), ["'twin'"]),
        (table.with_columns(y=pl.col("y") > 0, twin=pl.format("is {}", pl.col("y") > 0)), ["'twin'"]),
    ]:
        prepared(data, listener=(ears := Ears()))
        assert [warning.split()[1] for warning in ears.warnings] == leaks


def test_only_the_queries_of_a_letor_file_get_a_warning_when_unused(tmp_path):
    (tmp_path / "t").write_text("".join(f"{row % 3} qid:{row // 10} 1:{row * 7 % 11}\n" for row in range(100)))
    table = noise(100).with_columns(qid=pl.int_range(100) // 10, label=pl.int_range(100) % 3)
    for data, roles, expected in (
        (tmp_path / "t", {}, [True]),
        (tmp_path / "t", {"group": "qid"}, []),
        (table, {}, []),
    ):
        prepared(data, target="label", listener=(ears := Ears()), **roles)
        assert ["--group qid" in warning for warning in ears.warnings] == expected


def test_columns_that_are_left_out_unasked_are_announced():
    prepared(noise(50).with_columns(same=1, other=pl.col("x")), drop=("other",), listener=(ears := Ears()))
    assert ears.omissions == ["These columns were left out: 'same' (constant)."]


def test_settings_that_cross_validate_get_every_row_unless_time_decides():
    class Folding(GrowNetSettings):
        def cross_validates(self, n_rows, schema):
            return True

    result = prepared(noise(1000), kind=Folding())
    assert result.problem.valid is None and len(result.problem.train) == result.training.n_rows == 1000
    assert result.training.split == "out-of-fold on all 1,000 rows"
    timed = prepared(noise(100).with_columns(day=days(range(100))), kind=Folding())
    assert (len(timed.problem.valid), len(timed.whole.train), timed.whole.valid) == (15, 100, None)


@settings(max_examples=50)
@given(st.lists(st.floats() | st.floats(width=32) | st.integers(-40_000, 40_000) | st.integers(0, 256), max_size=4))
def test_narrowing_changes_no_value(values):
    doubles = np.array(values, np.float64)
    np.testing.assert_array_equal(narrowed(pl.DataFrame({"x": doubles}))["x"].to_numpy().astype(np.float64), doubles)


class TestLargeTable:
    """The bounds are shrunk, so that 3,000 rows are many chunks and far more than a sample."""

    @pytest.fixture(autouse=True)
    def small_bounds(self, monkeypatch):
        monkeypatch.setattr(reading, "FEWEST_SAMPLE_ROWS", 300)
        monkeypatch.setattr(reading, "SAMPLE_VALUES", 0)
        monkeypatch.setattr("growboost.tables.core.table.CHUNK_VALUES", 8 * 700)
        monkeypatch.setattr(streaming, "CHUNK_ROWS", 400)

    @pytest.fixture
    def table(self):
        kinds = ["a", "b", "a"] * 999 + ["rare", "rarer", "rare"]
        return noise(3000).with_columns(kind=pl.Series(kinds), y=pl.when(pl.int_range(3000) % 9 != 5).then("y"))

    @pytest.mark.parametrize("write", [pl.DataFrame.write_parquet, pl.DataFrame.write_csv])
    def test_streams_the_right_rows(self, table, tmp_path, write):
        write(table, tmp_path / "t")
        problem = prepared(tmp_path / "t").problem
        assert not isinstance(problem.train.features, pl.DataFrame) and 150 < len(problem.sample) <= 300
        assert set(problem.sample.position) < set(problem.train.position)
        assert problem.schema.categorical[0].levels == ("a", "b", "rare")
        for rows in (problem.train, problem.valid, problem.sample):
            assert_frame_equal(pl.concat(rows.chunks()), table.drop("y")[rows.position - 1])
            np.testing.assert_array_equal(rows.y[:, 0], table["y"][rows.position - 1])

    @pytest.mark.parametrize("free_bytes", [10**9, 10**4])
    def test_a_text_file_of_narrow_values_is_kept_if_memory_allows(self, table, tmp_path, monkeypatch, free_bytes):
        monkeypatch.setattr(streaming, "free_bytes", lambda: free_bytes)
        table = table.with_columns(x=pl.int_range(3000) / 1, flag=pl.when(pl.col("x") > -1).then(pl.col("x") > 0))
        table.write_csv(tmp_path / "t")
        problem = prepared(tmp_path / "t").problem
        assert isinstance(problem.train.features, streaming.KeptFeatures) == (free_bytes == 10**9)
        expected = table.select("x", pl.col("flag").cast(pl.Float64).fill_null(np.nan), "kind")
        for rows in (problem.train, problem.valid, problem.sample):
            found = pl.concat(frame.cast(expected.schema) for frame in rows.chunks())
            assert_frame_equal(found, expected[rows.position - 1])

    def test_rare_gaps_and_tails_that_the_sample_missed_are_no_drift(self, table):
        row = min(set(range(1, 3001)) - set(prepared(table).problem.sample.position), key=lambda row: abs(row - 1500))
        table = table.with_columns(z=table["x"].clone().scatter(row - 1, 1e6))
        table[row - 1, "x"] = table[row - 1, "kind"] = None
        problem = prepared(table).problem
        drift = DriftCounter(problem.schema)
        drift.refuse(*to_inputs(table, problem.schema))
        assert [column.gap_rate for column in problem.schema.columns] == [1 / 3000, 0, 1 / 3000]
        assert problem.schema.numeric[1].extremes == (table["z"].min(), 1e6)

    def test_has_the_fingerprint_of_one_held_whole(self, table, monkeypatch):
        streamed = prepared(table).training.fingerprint
        monkeypatch.undo()
        assert prepared(table).training.fingerprint == streamed

    def test_names_the_true_row_of_a_bad_value(self, table):
        in_sample = int(prepared(table).problem.sample.position[100])
        for row in (in_sample, in_sample + 1):
            with pytest.raises(InputError, match=f"'oops' in row {row},"):
                prepared(table.with_columns(table["x"].cast(pl.String).scatter(row - 1, "oops")))

    def test_refuses_a_file_that_changes(self, table, tmp_path):
        table.write_parquet(tmp_path / "t")
        rows = prepared(tmp_path / "t").problem.train
        table.head(2000).write_parquet(tmp_path / "t")
        with pytest.raises(InputError, match="changed while"):
            list(rows.chunks())

    @pytest.mark.parametrize("n_rows", [2000, 3000])
    @pytest.mark.parametrize("moment", ["Reading", "Checking"])
    def test_refuses_a_file_that_is_replaced_between_or_during_its_first_passes(self, table, tmp_path, moment, n_rows):
        class Replacing(Listener):
            def progress(self, label, done, status):
                if label == moment and done == 1 and (tmp_path / "next").exists():
                    (tmp_path / "next").replace(tmp_path / "t")

        table.write_csv(tmp_path / "t")
        table.reverse().head(n_rows).write_csv(tmp_path / "next")
        with pytest.raises(InputError, match="changed while"):
            prepared(tmp_path / "t", listener=Replacing())

    @pytest.mark.parametrize("n_copies", [1, 3])
    def test_copies_and_private_texts_are_found_beyond_the_sample(self, n_copies):
        kinds = [f"pair {row // 2}" for row in range(200)] + [f"one {row}" for row in range(100)] + ["usual"] * 700
        table = pl.concat([noise(1000).with_columns(kind=pl.Series(kinds))] * n_copies)
        problem = prepared(table, categorical=("kind",)).problem
        (column,) = problem.schema.categorical
        assert set(column.levels) == {"usual", *kinds[:200]} and column.rare_rate == 0.1
        assert not set(problem.train.position % 1000) & set(problem.valid.position % 1000)
