"""Small inputs on which trainers, converters and runtimes are known to go wrong."""

import json
import math
import os
import shutil
import subprocess
import sys
from datetime import UTC, datetime

import numpy as np
import onnxruntime
import polars as pl
import pytest
from factories import reference_scores
from paths import QUICK, Shipped

from growboost.cli.main import main
from growboost.models import load_model
from growboost.serve import Predictor


@pytest.fixture(params=QUICK)
def ship(request, cli, tmp_path):
    return lambda table, *options: Shipped(cli, tmp_path, pl.DataFrame(table), *QUICK[request.param], *options)


@pytest.fixture
def ship_grownet(cli, tmp_path):
    return lambda table, *options: Shipped(cli, tmp_path, pl.DataFrame(table), *QUICK["grownet"], *options)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def noisy_line(rng, n_rows=200):
    a, b = rng.normal(size=(2, n_rows))
    return pl.DataFrame({"a": a, "b": b, "y": a - 2 * b + rng.normal(size=n_rows)})


def test_values_that_differ_only_in_their_last_bits(ship):
    day = np.repeat(np.arange(14), 20)
    table = pl.DataFrame({"x": np.sin(2 * np.pi * day / 7), "y": day % 7})
    assert ship(table).scores(table).shape == (280, 7)


@pytest.mark.parametrize("as_timestamps", [False, True])
def test_neighbouring_large_values_stay_apart(ship, as_timestamps):
    seconds = [1_700_000_000 + i for i in range(200)]
    x = [datetime.fromtimestamp(second, UTC) for second in seconds] if as_timestamps else seconds
    table = pl.DataFrame({"x": x, "y": np.arange(200) >= 100})
    assert np.mean(ship(table).labels(table) == table["y"].to_numpy()) >= 0.95


def test_heavy_tail(ship, rng):
    exponent = rng.uniform(-3, 9, 300)
    table = pl.DataFrame({"x": 10**exponent, "y": exponent})
    assert np.corrcoef(ship(table).scores(table)[:, 0], exponent)[0, 1] > 0.9


def test_a_gap_can_be_the_signal_or_be_new(ship, rng):
    y = np.arange(200) % 2
    table = pl.DataFrame({"x": np.where(y, np.nan, rng.normal(size=200)), "z": rng.normal(size=200), "y": y})
    new = pl.DataFrame({"x": [None, None, 0.3], "z": [0.1, None, None]})
    assert ship(table.fill_nan(None)).labels(new) == [1, 1, 0]


def test_infinities_lie_beyond_every_other_value(ship, rng):
    table = noisy_line(rng).with_columns(
        only_inf=np.resize([np.inf, -np.inf], 200), huge=np.append(1e300, rng.normal(size=199))
    )
    shipped = ship(table)
    shipped.scores(table)
    assert shipped.schema.left_out == {"only_inf": "no finite values"}
    assert np.isfinite(shipped.model.members[0].history.valid).all()
    far = shipped.scores(table[[1, 1, 1, 1]].with_columns(a=np.array([np.inf, 1e30, -np.inf, -1e30])))[:, 0]
    assert far[0] == far[1] and far[2] == far[3] and far[0] > far[2]


def test_useless_columns_are_named_and_ignored(ship, rng):
    table = noisy_line(rng).with_columns(same=20.0, void=None, key=pl.format("row-{}", pl.int_range(200)))
    shipped = ship(table)
    assert "'same' (constant); 'void' (empty); 'key' (id-like)" in shipped.said
    np.testing.assert_array_equal(shipped.scores(table.with_columns(same=20.1)), shipped.scores(table))


def test_an_unseen_category_scores_among_the_seen(ship, rng):
    shipped = ship({"kind": ["a", "b"] * 100, "y": np.resize([0.0, 10.0], 200) + rng.normal(size=200)})
    a, b, unseen = shipped.scores(pl.DataFrame({"kind": ["a", "b", "c"]}))[:, 0]
    assert b - a > 7 and a - 1 <= unseen <= b + 1


def test_a_gap_is_not_the_text_none(ship):
    table = pl.DataFrame({"kind": ["a", None, "None"] * 60, "y": ["letter", "gap", "word"] * 60})
    assert ship(table).labels(table.head(3)) == ["letter", "gap", "word"]


def test_a_code_scores_alike_however_it_is_typed(ship):
    shipped = ship({"code": [1, 2, 3] * 60, "y": ["odd", "even", "odd"] * 60}, "--categorical", "code")
    expected = shipped.scores(pl.DataFrame({"code": [2]}))
    assert expected[0, 0] > 0.5
    for code in (2.0, "2"):
        rows = pl.DataFrame({"code": [code]})
        for scores in (shipped.by_predict(rows)[1], shipped.by_server(rows)[1]):
            np.testing.assert_allclose(scores, expected, atol=1e-5)


def test_postal_codes_keep_their_zeros(ship):
    table = pl.DataFrame({"zip": ["01234", "1234"] * 60, "y": ["east", "west"] * 60})
    assert ship(table, "--categorical", "zip").labels(table.head(2)) == ["east", "west"]


def test_text_comes_back_byte_for_byte_in_any_locale(ship):
    words = ["Zürich", "東京", "🙂"]
    table = pl.DataFrame({"place": words * 60, "y": words[::-1] * 60})
    shipped = ship(table)
    assert shipped.labels(table.head(3)) == words[::-1]
    command = [sys.executable, "-m", "growboost.cli", "predict", shipped.graph, shipped.folder / "new.csv"]
    printed = subprocess.run(command, env=os.environ | {"LC_ALL": "C"}, capture_output=True, check=True).stdout
    assert [line.split(b",")[0] for line in printed.splitlines()[1:]] == [word.encode() for word in words[::-1]]


@pytest.mark.parametrize("labels", [["pear", "apple", "fig"], [10, 2, -1], [True, False]])
def test_labels_come_back_as_given_under_their_own_probability(ship, labels):
    table = pl.DataFrame({"x": np.tile(np.arange(len(labels)), 60), "y": labels * 60})
    shipped = ship(table)
    found = shipped.labels(table.head(len(labels)))
    assert found == labels and list(map(type, found)) == list(map(type, labels))
    written = pl.read_parquet(shipped.folder / "scores.parquet")
    assert all(written[row, f"probability_{str(label).lower()}"] > 0.5 for row, label in enumerate(labels))


def test_a_class_of_one_row(ship, rng):
    table = pl.DataFrame({"x": rng.normal(size=201), "y": ["a", "b"] * 100 + ["lone"]})
    shipped = ship(table)
    assert shipped.scores(table).shape == (201, 3)
    metrics = shipped.model.training.validation["metrics"]
    assert all(math.isfinite(metrics[name]["value"]) for name in ("log_loss", "accuracy", "auc"))


def test_rows_without_a_target_are_counted(ship, rng):
    shipped = ship(noisy_line(rng).with_columns(y=pl.when(pl.int_range(200) >= 7).then("y")))
    assert "Left out 7 of the 200 rows" in shipped.said
    assert shipped.model.training.n_rows + shipped.model.training.validation["rows"] == 193


def test_rare_positives_among_noise_get_their_base_rate(ship, rng):
    shipped = ship(noisy_line(rng, 3000).with_columns(y=pl.int_range(3000) % 50 == 0))
    assert shipped.scores(noisy_line(rng, 500))[:, 1].mean() == pytest.approx(0.02, abs=0.007)


def test_columns_are_matched_by_name_and_checked(ship, cli, rng):
    table = noisy_line(rng)
    shipped, new = ship(table), table.head(5)
    np.testing.assert_array_equal(shipped.scores(new.select("b", "a", extra=1)), shipped.scores(new))
    path = shipped.folder / "wrong.csv"
    new.select("a").write_csv(path)
    assert "no column 'b'" in cli("predict", shipped.graph, path, fails=True).err
    path.write_text("a,b\n1,2\n3,abc\n")
    said = cli("predict", shipped.graph, path, fails=True).err
    assert "'b'" in said and "'abc' in row 2" in said


def test_awkward_names_become_distinct_inputs(ship, cli, rng):
    x = rng.normal(size=(200, 4))
    table = pl.DataFrame(x, schema=["a.b", "a_b", "a b (c)", "年齢"]).with_columns(y=x @ [1, -2, 3, -4])
    shipped, named = ship(table), "named.onnx"
    cli("export", shipped.path, "-o", shipped.folder / named, "--inputs", "named")
    inputs = json.loads(cli("inspect", shipped.folder / named, "--json").out)["inputs"]
    feed = {entry["name"]: table.select(entry["columns"]).to_numpy() for entry in inputs}
    assert len(feed) == 4
    (scores,) = onnxruntime.InferenceSession(shipped.folder / named).run(None, feed)
    np.testing.assert_allclose(scores, shipped.scores(table), atol=1e-5 * table["y"].std())


def test_a_row_scores_the_same_in_any_batch(ship, request, rng, tmp_path):
    noisy_line(rng, 20).write_csv(tmp_path / "valid.csv")
    one_row_over = ("--set", "batch_size=64") if "grownet" in request.node.name else ()
    shipped = ship(noisy_line(rng, 65), "--valid", tmp_path / "valid.csv", *one_row_over)
    new = noisy_line(rng, 1000)
    together = shipped.scores(new)
    for count in (1, 2):
        np.testing.assert_allclose(shipped.scores(new.head(count)), together[:count], atol=1e-5)
    assert shipped.by_predict(new.head(0))[1].shape == (0, 1)
    assert Predictor(shipped.graph).predict(new.head(0)).shape == (0,)


@pytest.mark.parametrize("kind", QUICK)
def test_divergence_never_reaches_a_file(kind, cli, tmp_path, rng):
    noisy_line(rng).write_csv(tmp_path / "t.csv")
    model = tmp_path / "m.growboost"
    arguments = ["train", str(tmp_path / "t.csv"), "--target", "y", "-o", str(model), *QUICK[kind]]
    arguments += ["--set", "learning_rate=1e6"]
    if main(arguments):
        assert "learning_rate" in cli(*arguments, fails=True).err and not model.exists()
    else:
        trained = load_model(model)
        assert all(np.isfinite(array).all() for array in vars(trained.members[0].body).values())
        rmse = trained.training.validation["metrics"]["rmse"]
        assert rmse["value"] < 2 * rmse["baseline"]


def test_the_file_gives_the_validation_score_of_the_stage_it_stopped_at(ship, request, rng, tmp_path):
    valid = noisy_line(rng, 300).with_columns(y=pl.col("y") + 4 * rng.normal(size=300))
    valid.write_csv(tmp_path / "valid.csv")
    limit = ("--set", "n_stages=8") if "grownet" in request.node.name else ()
    table = noisy_line(rng, 150).with_columns(y=pl.col("y") + 4 * rng.normal(size=150))
    shipped = ship(table, "--valid", tmp_path / "valid.csv", *limit)
    history = shipped.model.members[0].history
    assert history.chosen < history.steps[-1]
    rmse = np.sqrt(np.mean((shipped.by_onnxruntime(valid)[1][:, 0] - valid["y"].to_numpy()) ** 2))
    assert rmse == pytest.approx(shipped.model.training.validation["metrics"]["rmse"]["value"], rel=1e-5)


def test_the_graph_weighs_each_learner_by_its_boost_rate(ship_grownet, rng):
    table = noisy_line(rng, 15)
    shipped = ship_grownet(table, "--set", "n_stages=3", "--set", "boost_rate=0.4")
    rates = shipped.model.members[0].body.boost_rates
    assert len(rates) == 3 and (np.abs(rates - 1) > 0.01).all()
    by_hand = reference_scores(shipped.model, table.select("a", "b").to_numpy(), np.empty((15, 0), object))
    np.testing.assert_allclose(shipped.scores(table), by_hand, atol=1e-5 * table["y"].std())


def test_interleaved_queries(ship_grownet, rng):
    x = rng.normal(size=400)
    table = pl.DataFrame({"q": [f"q{19 - i % 20}" for i in range(400)], "x": x, "y": np.digitize(x, [0, 1])})
    shipped = ship_grownet(table, "--group", "q")
    assert "3 random queries, 60 rows" in shipped.said
    assert np.corrcoef(shipped.scores(table)[:, 0], table["y"])[0, 1] > 0.8


def test_odd_queries_and_large_grades(ship_grownet, cli, rng):
    grades = [*range(60), 0, 0, 0, 5]
    table = pl.DataFrame({"q": ["full"] * 60 + ["dull"] * 3 + ["lone"], "x": rng.normal(size=64), "y": grades})
    shipped = ship_grownet(table, "--group", "q")
    assert np.isfinite(shipped.model.members[0].history.train).all()
    # Rows that tie share their gains.
    scores, gains = shipped.scores(table)[:60, 0], 2.0 ** np.arange(60) - 1
    tied = np.array([gains[scores == value].mean() for value in np.sort(scores)[::-1][:10]])
    discounts = 1 / np.log2(np.arange(2, 12))
    by_hand = (tied @ discounts / (gains[::-1][:10] @ discounts) + 1) / 2  # The lone row is right, the dull left out.
    figures = json.loads(cli("evaluate", shipped.graph, shipped.folder / "train.csv", "--json").out)
    assert figures["metrics"]["ndcg@10"]["value"] == pytest.approx(by_hand)

    values = []
    for order in ([1, 2], [2, 1]):
        pl.DataFrame({"q": "tie", "x": 0.5, "y": order}).write_csv(shipped.folder / "tie.csv")
        figures = json.loads(cli("evaluate", shipped.graph, shipped.folder / "tie.csv", "--json").out)
        values.append(figures["metrics"]["ndcg@10"]["value"])
    assert values[0] == values[1] < 1


def test_the_model_file_alone_exports_without_torch(ship, rng, tmp_path_factory):
    shipped, elsewhere = ship(noisy_line(rng)), tmp_path_factory.mktemp("elsewhere")
    shutil.copy(shipped.path, elsewhere / "m.growboost")
    code = "import sys; sys.modules.update(torch=None, numba=None); from growboost.cli.main import main; exit(main())"
    subprocess.run([sys.executable, "-c", code, "export", "m.growboost", "-o", "m.onnx"], cwd=elsewhere, check=True)
    new = noisy_line(rng)
    np.testing.assert_allclose(Predictor(elsewhere / "m.onnx").predict(new), shipped.scores(new)[:, 0], atol=2e-5)


def test_several_targets_and_quantiles(ship_grownet, rng):
    table = noisy_line(rng).with_columns(z=1000 * pl.col("a"))
    scores = ship_grownet(table, "--target", "z").scores(table)
    assert np.corrcoef(scores[:, 0], table["y"])[0, 1] > 0.8 and np.corrcoef(scores[:, 1], table["z"])[0, 1] > 0.9
    low, high = ship_grownet(table, "--set", "quantiles=0.9,0.1").scores(table).T
    assert (low <= high).all() and 0.6 < table["y"].is_between(pl.Series(low), pl.Series(high)).mean() < 0.95
