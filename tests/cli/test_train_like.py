"""`growboost train --like`: what it repeats, what overrides that, and which rows it compares on."""

import html
import re
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import onnxruntime
import polars as pl
import pytest
from paths import QUICK

from growboost.models import load_model, save_model
from growboost.serve import Predictor
from growboost.train import GrowNetRegressor

RELEASED = Path(__file__).parent.parent / "models" / "version_1"
FOREST = ("--model", "rgf", "--preset", "fast", "--set", "max_leaf=20")
AUTO = ("--model", "auto", "--set", "n_folds=2")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def rows(n_rows=400, seed=0, first_day=0):
    rng = np.random.default_rng(seed)
    x, note = rng.normal(size=n_rows), [" ".join(rng.choice(["late", "box", "fine", "was"], 4)) for _ in range(n_rows)]
    return pl.DataFrame(
        {
            "x": x,
            "day": [date(2024, 1, 1) + timedelta(first_day + int(day)) for day in rng.integers(0, 100, n_rows)],
            "size": rng.gamma(2, 5, n_rows).round(1),
            "member": rng.random(n_rows) < 0.5,
            "note": note,
            "zone": rng.integers(1, 4, n_rows),
            "city": rng.choice(["Lyon", "Oslo"], n_rows),
            "same": 1.0,
            "y": x + rng.normal(size=n_rows) / 2,
        }
    )


def train(cli, name, frame, *options, fails=False):
    """Return what `train` said, on one line."""
    frame.write_csv(f"{name}.csv")
    return " ".join(cli("train", f"{name}.csv", "-o", f"{name}.growboost", *options, fails=fails).err.split())


def exported(cli, name, *options):
    cli("export", f"{name}.growboost", "-o", f"{name}.onnx", *options)
    return Predictor(f"{name}.onnx")


def signature(path):
    session = onnxruntime.InferenceSession(path)
    return [(tensor.name, tensor.type, tensor.shape[1:]) for tensor in (*session.get_inputs(), *session.get_outputs())]


def types(schema):
    return [(column.name, column.type) for column in schema.columns]


@pytest.mark.parametrize("kind", [FOREST, QUICK["grownet"]], ids=["rgf", "grownet"])
@pytest.mark.parametrize("value", [None, "first"])
def test_inputs_stay_when_columns_are_empty_or_constant_moved_or_renamed(cli, kind, value):
    train(cli, "old", rows(), "--target", "y", "--categorical", "zone", "--text", "note", *kind)
    old = exported(cli, "old", "--inputs", "named")
    flat = pl.col("day", "size", "member", "note", "city")
    new = rows(seed=1).with_columns(pl.when(value is not None).then(flat.first()), same="y", extra="y")
    said = train(cli, "new", new.select(reversed(new.columns)).rename({"x": "X", "y": "Y"}), "--like", "old.onnx")
    model = exported(cli, "new")
    assert "constant or empty: 'day', 'size', 'member', 'city', 'note'" in said
    assert signature("new.onnx") == signature("old.onnx")
    assert types(model.schema) == types(old.schema) and model.schema.targets == ("y",)
    assert model.training.settings == old.training.settings
    test = rows(seed=2)
    assert np.corrcoef(model.predict(test), test["y"])[0, 1] > 0.7
    cli("report", "new.growboost", "old.csv", "-o", "report.html")
    snippet = re.search(r'id="snippet">(.*?)</code>', Path("report.html").read_text(encoding="utf-8"), re.DOTALL)[1]
    exec(html.unescape(snippet).replace("model.onnx", "new.onnx"), {})


def test_a_table_that_is_sampled_keeps_an_empty_column(cli, monkeypatch):
    train(cli, "old", rows(), "--target", "y", *FOREST)
    monkeypatch.setattr("growboost.train.data.sources.reading.sample_size", lambda n_columns: 200)
    train(cli, "new", rows(seed=1).with_columns(size=None, city=None), "--like", "old.growboost")
    assert types(exported(cli, "new").schema) == types(load_model("old.growboost").schema)
    assert "gaps" not in cli("predict", "new.onnx", "new.csv", "-o", "scores.csv").err


def test_the_same_table_gives_the_same_model_and_no_comparison(cli):
    frame = rows().with_columns(y=pl.col("y").abs().round(), w=pl.col("size") + 1, who=pl.int_range(400) // 4)
    roles = ("--weight", "w", "--entity", "who", "--exposure", "size", "--increasing", "x", "--drop", "note")
    train(cli, "old", frame, "--target", "y", *roles, "--seed", 7, *FOREST)
    said = train(cli, "new", frame, "--like", "old.growboost")
    old, new = exported(cli, "old"), exported(cli, "new")
    assert new.schema == old.schema
    assert np.array_equal(new.predict(frame), old.predict(frame))
    assert "Not compared with old.growboost. old.growboost was trained on rows 1 to 400 of new.csv" in said


def test_classes_threshold_and_float32_last_through_generations(cli):
    label = pl.when(pl.col("y") > 0.8).then(pl.lit("gone")).otherwise(pl.lit("stays"))
    train(cli, "old", rows().drop("day").with_columns(y=label), "--target", "y", *FOREST)
    rows(seed=3).with_columns(y=label).write_csv("recent.csv")
    exported(cli, "old", "--input-dtype", "float32", "--threshold", 0.2, "--calibrate", "recent.csv")
    mostly_gone = rows(seed=1).with_columns(pl.col("y") + 2).with_columns(y=label)
    assert "export with --calibrate" in train(cli, "new", mostly_gone, "--like", "old.onnx")
    train(cli, "third", mostly_gone, "--like", "new.growboost")
    model = exported(cli, "third")
    assert (model.threshold, model.schema.classes[model.schema.positive]) == (0.2, "gone")
    assert signature("third.onnx") == signature("old.onnx")
    assert exported(cli, "third", "--threshold", 0.6, "--input-dtype", "float64").layout.input_dtype == "float64"
    assert "is not kept" in train(cli, "other", mostly_gone, "--like", "old.onnx", "--positive", "stays")
    assert exported(cli, "other").threshold is None


@pytest.mark.parametrize("kind", [FOREST, QUICK["grownet"], AUTO], ids=["rgf", "grownet", "auto"])
def test_a_class_that_is_gone_keeps_its_probability_and_a_new_one_is_refused(cli, kind):
    frame = rows(150).select("x", y=pl.col("y").round().sign().replace_strict({-1: "a", 0: "b", 1: "c"}))
    train(cli, "old", frame, "--target", "y", *FOREST)
    train(cli, "new", frame.filter(pl.col("y") != "b"), "--like", "old.growboost", *kind)
    probabilities = exported(cli, "new").predict_proba(frame)
    assert probabilities.shape == (150, 3) and probabilities[:, 1].mean() < 0.1
    renamed = frame.with_columns(pl.col("y").replace("b", "d"))
    assert "'d'" in train(cli, "new", renamed, "--like", "old.growboost", fails=True)
    assert "outputs differ" in train(cli, "new", renamed, "--like", "old.growboost", "--task", "multiclass")


def test_reading_is_repeated(cli):
    def save(name, frame):
        text = frame.select("x", pl.col("size").clip(upper_bound=12).replace(12, -999), "y").write_csv(separator="|")
        Path(name).write_text(text + "0.5|0.5|1000\n")

    save("old.txt", rows())
    save("new.txt", rows(seed=1))
    cli("train", "old.txt", "--target", "y", "--read", "gaps=-999", "--read", "footer=1", *FOREST)
    exported(cli, "model")
    cli("train", "new.txt", "--like", "model.onnx", "-o", "new.growboost")
    model = load_model("new.growboost")
    assert model.training.fingerprint.startswith("400-") and model.schema.numeric[1].extremes[0] > 0


def test_options_override_and_a_changed_input_is_named(cli):
    train(cli, "old", rows(), "--target", "y", "--increasing", "x", "--loss", "absolute_error", *FOREST)
    overrides = ("--drop", "city", "--categorical", "zone", "--decreasing", "x", *QUICK["grownet"])
    said = train(cli, "new", rows(seed=1).drop("city"), "--like", "old.growboost", *overrides)
    model = load_model("new.growboost")
    assert re.search(r"inputs differ from those of old.growboost in 'zone', 'city'", said)
    assert "Not compared with old.growboost. There is no column 'city'" in said
    assert (model.schema.monotone, model.training.settings["loss"]) == ({"x": -1}, "absolute_error")


def test_what_it_refuses(cli):
    train(cli, "old", rows(), "--target", "y", *FOREST)
    assert "no column 'size' in new.csv" in train(
        cli, "new", rows().drop("size"), "--like", "old.growboost", fails=True
    )
    assert "also an input" in train(cli, "old", rows(), "--like", "old.growboost", fails=True)
    assert "not a model file" in train(cli, "new", rows(), "--like", "old.csv", fails=True)
    assert "--like" in train(cli, "new", rows(), fails=True)
    assert not Path("new.growboost").exists()


def test_a_loss_of_ones_own_is_refused_even_under_a_built_in_name(cli):
    def huber(raw, y):
        return (raw - y) ** 2

    frame = rows().select("x", "y")
    save_model(GrowNetRegressor(loss=huber, n_stages=1).fit(frame.select("x"), frame["y"]).model_, "old.growboost")
    assert "a loss of your own" in train(cli, "new", frame, "--like", "old.growboost", fails=True)
    train(cli, "new", frame, "--like", "old.growboost", "--loss", "huber")


@pytest.mark.parametrize("kind", ["grownet", "rgf", "blend"])
def test_files_of_the_first_release(cli, kind):
    old, frame = load_model(RELEASED / f"{kind}.growboost"), rows(200)
    classes = np.random.default_rng(0).choice(old.schema.classes, 200) if old.schema.classes else frame["y"]
    train(cli, "new", frame.with_columns(target=pl.Series(classes)), "--like", RELEASED / f"{kind}.growboost")
    new = load_model("new.growboost")
    assert types(new.schema) == types(old.schema)
    assert [type(member.body) for member in new.members] == [type(member.body) for member in old.members]
    assert {name for name, value in old.training.settings.items() if new.training.settings.get(name) != value} <= {
        "verbose"
    }


@pytest.mark.parametrize("name", ["GrowNetRegressor", "RGFClassifier", "BlendClassifier"])
def test_graphs_of_the_first_release(cli, name):
    path = RELEASED.parent.parent / "train" / "estimators" / "version_1" / f"{name}.onnx"
    old, frame = Predictor(path), pl.read_csv(path.with_name("rows.csv"))
    labels = np.resize(old.schema.classes or np.arange(7.0), len(frame))
    train(cli, "new", frame.with_columns(pl.Series(old.schema.targets[0], labels)), "--like", path)
    assert exported(cli, "new").training.settings.keys() >= old.training.settings.keys() - {"verbose"}
    assert signature("new.onnx") == signature(path)


def test_a_file_of_the_first_release_gives_its_time_column_in_its_split(cli):
    train(cli, "old", rows(), "--target", "y", "--time", "day", *FOREST)
    old = load_model("old.growboost")
    save_model(replace(old, training=replace(old.training, time=None, latest=None)), "old.growboost")
    assert "rows by 'day'" in train(cli, "new", rows(seed=1), "--like", "old.growboost")


def n_compared(said):
    return int(re.search(r"Against old.growboost, on (\d+) rows", said)[1])


@pytest.mark.parametrize("n_before", [0, 100])
def test_the_earlier_table_is_found_inside_the_new_one(cli, n_before):
    old, fresh = rows().select("x", pl.col("y").shuffle(0)), rows(300, seed=1).select("x", "y")
    train(cli, "old", old, "--target", "y", *FOREST)
    both = pl.concat([fresh[:n_before], old.reverse().with_columns(y="x"), fresh[n_before:]])
    said = train(cli, "new", both, "--like", "old.growboost", *AUTO)
    assert f"trained on rows {n_before + 1} to {n_before + 400}" in said and "This model is better" in said
    assert n_compared(said) == 300
    theirs = np.sqrt(np.mean((exported(cli, "old").predict(fresh) - fresh["y"].to_numpy()) ** 2))
    assert float(re.search(r"RMSE: \S+ against ([\d.]+)", said)[1]) == pytest.approx(theirs, abs=1e-3)


@pytest.mark.parametrize("trend", [0, 3], ids=["time left out", "time kept"])
def test_a_moving_window_keeps_its_time_and_is_compared_on_later_rows(cli, trend):
    frame = rows(440).select("x", "y", week=pl.int_range(440) // 10)
    roles = ("--time", "week", *["--increasing", "week"][: 2 * bool(trend)])
    train(cli, "old", frame[:400].with_columns(pl.col("y") + trend * pl.col("week")), "--target", "y", *roles, *FOREST)
    said = train(cli, "new", frame[40:].sample(fraction=1, shuffle=True, seed=0), "--like", "old.growboost")
    assert "rows by 'week'" in said and n_compared(said) == 40
    assert types(load_model("new.growboost").schema) == types(load_model("old.growboost").schema)


def test_a_time_that_no_longer_helps_stays_an_input(cli):
    frame = rows().select(
        "y", kind=(pl.col("x") > 0).cast(pl.String).replace("true", "up"), week=pl.int_range(400) // 10
    )
    train(cli, "old", frame, "--target", "y", "--time", "none", *FOREST)
    exported(cli, "old")
    assert "is left out" in train(cli, "new", frame, "--like", "old.onnx", "--time", "week")
    assert np.ptp(exported(cli, "new").predict(frame.with_columns(kind=pl.lit("up")))) == 0
    assert signature("new.onnx") == signature("old.onnx")


def test_later_dates_count_and_otherwise_it_says_what_it_cannot_know(cli):
    train(cli, "old", rows(), "--target", "y", *FOREST)
    later = rows(seed=1, first_day=50)
    later.write_csv("later.csv")
    said = train(cli, "new", rows(seed=2), "--like", "old.growboost", "--valid", "later.csv")
    assert n_compared(said) == (later["day"] > rows()["day"].max()).sum()
    said = train(cli, "new", rows(seed=2), "--like", "old.growboost")
    assert n_compared(said) == 60 and "cannot be known" in said


def test_a_ranker(cli):
    frame = rows().select("x", y=(pl.col("y") > 0).cast(int), query=pl.int_range(400) // 8)
    train(cli, "old", frame[:200], "--target", "y", "--group", "query", *QUICK["grownet"])
    assert re.search(
        r"Against old.growboost, on \d+ rows in \d+ queries", train(cli, "new", frame, "--like", "old.growboost")
    )


def test_monotone_directions_turn_round_with_the_positive_class(cli):
    frame = rows().select("x", "size", y=pl.when(pl.col("y") > 0.5).then(pl.lit("gone")).otherwise(pl.lit("stays")))
    train(cli, "old", frame, "--target", "y", "--increasing", "x", *FOREST)
    for positive, sign in (("gone", 1), ("stays", -1)):
        train(cli, "new", frame, "--like", "old.growboost", "--positive", positive, "--decreasing", "size")
        assert load_model("new.growboost").schema.monotone == {"x": sign, "size": -1}


def test_comparisons_tell_of_the_rows_that_calibrated_the_earlier_model(cli):
    old, recent = (rows(seed=seed).select("x", y=pl.col("y") > 0) for seed in (0, 1))
    train(cli, "old", old, "--target", "y", *FOREST)
    recent.write_csv("recent.csv")
    exported(cli, "old", "--calibrate", "recent.csv")
    said = train(cli, "new", pl.concat([old, recent]), "--like", "old.onnx")
    assert re.search(r"on (\d+) rows held out.*old.onnx was calibrated on \1 of these rows", said)
    assert "was calibrated on" not in train(
        cli, "new", rows(seed=2).select("x", y=pl.col("y") > 0), "--like", "old.onnx"
    )
    exported(cli, "new")
    result = cli("evaluate", "new.onnx", "recent.csv", "--against", "old.onnx")
    assert "other model was calibrated" in result.out + result.err
