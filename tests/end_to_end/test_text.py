"""Free text and lists, from a raw table to every way of scoring it."""

import json

import numpy as np
import onnx
import polars as pl
import pytest
from paths import QUICK, Shipped
from reviews import FILLERS, ODD_TEXTS, reviews, sentences, tagged
from servers import serving

from growboost.export import graph_bytes
from growboost.metrics.shapley.reasons import explain
from growboost.models import Column, InputError, Schema
from growboost.models.text import MAX_CHARACTERS
from growboost.serve import Predictor
from growboost.serve.http import records
from growboost.serve.scoring.drift import DriftCounter
from growboost.tables import to_inputs
from growboost.train import GrowNetRanker, RGFClassifier, RGFRegressor
from growboost.train.data.sources import reading

pytestmark = pytest.mark.filterwarnings("ignore:These columns were left out")


@pytest.fixture
def ship(cli, tmp_path):
    return lambda table, *options, kind="rgf": Shipped(cli, tmp_path, table, *QUICK[kind], *options)


def types_of(schema):
    return {column.name: column.type for column in schema.categorical}


def forest(table, kind=RGFRegressor, **arguments):
    return kind(max_leaf=200, n_jobs=1, random_state=0).fit(table.drop("y"), table["y"], **arguments)


def rmse(scores, table):
    return np.sqrt(np.mean((scores.ravel() - table["y"].to_numpy()) ** 2))


@pytest.mark.parametrize("kind", QUICK)
def test_a_telling_text_is_found_and_scores_alike_everywhere(ship, kind):
    table = reviews().with_columns(review=pl.when(pl.col("x") > 1.5).then(pl.lit("Great buy")).otherwise("review"))
    shipped, new = ship(table, kind=kind), reviews(100, seed=1).filter(pl.col("x") < 1.5)
    assert types_of(shipped.schema) == {"review": "text"}
    assert shipped.schema.categorical[0].levels == ("Great buy",)
    assert "Text:       'review'" in shipped.said and "'note' (unhelpful text)" in shipped.said
    assert "leak" not in shipped.said
    assert rmse(shipped.scores(new), new) < 1.2  # 2 without the text.
    odd = shipped.scores(pl.DataFrame({"x": 0.0, "review": [*ODD_TEXTS, None, "Great buy", " Great buy\t"]}))
    assert odd[0] == odd[1] == odd[-3] and odd[-2] == odd[-1]
    assert Predictor(shipped.graph).predict(new.head(0)).shape == (0,)


def test_a_megabyte_of_one_phrase_does_not_spoil_training():
    table, new = reviews(), reviews(100, seed=1)
    table[3, "review"] = "not great bador " * 64_000
    assert rmse(forest(table).predict(new.drop("y")), new) < 1.2


def test_a_model_without_text_needs_only_standard_operators():
    model = forest(reviews(300).drop("review")).model_
    assert {opset.domain for opset in onnx.load_from_string(graph_bytes(model)).opset_import} == {"", "ai.onnx.ml"}


def test_a_named_text_is_read_whatever_it_tells(ship, cli, tmp_path):
    assert types_of(ship(reviews(200), "--text", "note").schema) == {"review": "text", "note": "text"}
    arguments = "train", tmp_path / "train.csv", "--target", "y", "-o", tmp_path / "other", "--text", "note"
    assert "another role" in cli(*arguments, "--drop", "note", fails=True).err
    assert "no order" in cli(*arguments, "--increasing", "note", fails=True).err
    with pytest.raises(InputError, match="No word of column 'id' is in 5 rows"):
        forest(reviews(50).with_columns(id=pl.format("n{}", pl.row_index())), text="id")


def test_a_category_becomes_text_only_if_its_words_tell_more_than_its_levels():
    rng = np.random.default_rng(0)
    rank, field, code = rng.integers(24, size=(3, 1500))
    titles = [f"{FILLERS[a].title()} of {FILLERS[b]}s" for a, b in zip(rank, field, strict=True)]
    y = rank % 5 + field % 3 + rng.normal(size=24)[code] + 0.3 * rng.normal(size=1500)
    table = pl.DataFrame({"title": titles, "office": [f"office {number}" for number in code], "y": y})
    assert types_of(forest(table).model_.schema) == {"title": "text", "office": "category"}
    assert types_of(forest(table, categorical="title").model_.schema)["title"] == "category"


def test_classes_are_learned_from_chinese_alone(caplog):
    rng = np.random.default_rng(0)
    y = rng.choice(["价格", "物流", "质量"], 500)
    filler = ["".join(rng.choice(list("的一是在不了有和人这"), 8)) for _ in y]
    table = pl.DataFrame({"text": [own[:3] + topic + own[3:] for own, topic in zip(filler, y, strict=True)], "y": y})
    model = forest(table, RGFClassifier).model_
    assert "'text' alone predicts the target" in caplog.text
    new = {"text": ["这是物流的人", "有质量不了", "和价格"]}
    assert Predictor(graph_bytes(model)).predict(new).tolist() == ["物流", "质量", "价格"]


def test_a_ranker_reads_text():
    table, new = reviews(), reviews(100, seed=1)
    ranker = GrowNetRanker(n_stages=2, device="cpu", random_state=0)
    ranker.fit(table.select("review"), (table["y"] > table["x"]).cast(int), group=np.arange(600) // 10)
    assert np.corrcoef(Predictor(graph_bytes(ranker.model_)).predict(new), new["y"])[0, 1] > 0.6


def test_a_word_that_gives_the_target_away_is_a_leak(ship):
    rng = np.random.default_rng(0)
    y = rng.random(800) < 0.3
    notes = [f"{own} {'refunded' * int(left)}" for own, left in zip(sentences(rng, 800, 30), y, strict=True)]
    assert (
        "'notes' alone predicts the target" in ship(pl.DataFrame({"notes": notes, "x": rng.random(800), "y": y})).said
    )


def test_the_files_hold_nothing_that_few_rows_have_and_no_contact(ship):
    table = reviews()
    texts = table["review"].to_list()
    texts[:4] = ["Great, said Zebulon"] * 4
    texts[4:24] = ["great helpdesk@quixote.example 020-7946-0958 https://xanadu.example/faq"] * 20
    replies = pl.Series(["We will write to you soon.", "Please write to helpdesk@quixote.example now."] * 300)
    shipped = ship(table.with_columns(review=pl.Series(texts), reply=replies))
    for path in (shipped.path, shipped.graph):
        content = path.read_bytes().lower()
        assert b"awful" in content
        assert not [word for word in (b"zebulon", b"helpdesk", b"quixote", b"020-7946", b"xanadu") if word in content]


def test_a_table_larger_than_its_sample(ship, monkeypatch):
    monkeypatch.setattr(reading, "SAMPLE_VALUES", 0)
    monkeypatch.setattr(reading, "FEWEST_SAMPLE_ROWS", 400)
    new = reviews(100, seed=1)
    assert rmse(ship(reviews(900)).scores(new), new) < 1.2


@pytest.mark.parametrize("suffix", ["parquet", "ndjson"])
def test_a_list_is_a_bag_of_whole_items(cli, tmp_path, suffix):
    path, model, graph = tmp_path / f"train.{suffix}", tmp_path / "model.growboost", tmp_path / "model.onnx"
    getattr(tagged(), f"write_{suffix}")(path)
    assert "Lists:      'tags'" in cli("train", path, "--target", "y", "-o", model, *QUICK["rgf"]).err
    cli("export", model, "-o", graph)
    cli("predict", graph, path, "-o", tmp_path / "scores.parquet")
    assert rmse(pl.read_parquet(tmp_path / "scores.parquet").to_numpy(), tagged()) < 0.5
    lists = [["on sale", "c++"], ["c++", "new", "On sale"], ["sale"], ["red"], [], None]
    with serving(Predictor(graph)) as server:
        answers = server.post("/predict", [{"tags": own, "x": 0} for own in lists]).json
        assert server.get("/openapi.json").status == 200
    scores = [answer["prediction"] for answer in answers]
    assert scores[0] == scores[1] and scores == pytest.approx([3, 3, 0, -3, 0, 0], abs=1)


def test_a_text_is_one_column_to_reasons_importance_drift_and_the_report(ship, cli, tmp_path):
    shipped = ship(reviews())
    predictor = Predictor(shipped.graph)
    reasons = predictor.explain({"x": 0.0, "review": "bador kolin mipet awful, tuvam redor salin."})
    assert (reasons["reason_1"][0], reasons["reason_2"][0]) == ("review", "x") and reasons["contribution_1"][0] < -1

    drift = DriftCounter(predictor.schema)
    drift.update(*to_inputs(reviews(100, seed=1), predictor.schema))
    assert drift.counts == {}
    drift.update(*to_inputs({"x": [0.0] * 3, "review": ["très mauvais", "très bien", ""]}, predictor.schema))
    assert drift.counts == {"review": {"new_gaps": 1, "unseen_categories": 2}}

    figures = json.loads(cli("evaluate", shipped.graph, tmp_path / "train.csv", "--importance", "--json").out)
    assert [column["name"] for column in figures["importance"]["columns"]] == ["review", "x"]
    cli("report", shipped.path, tmp_path / "train.csv", "-o", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "most telling words" in page and "not awful" in page
    assert "text" in cli("inspect", shipped.graph).out


def test_a_text_past_the_limit_is_refused_by_the_server_too(monkeypatch):
    monkeypatch.setattr(records, "MAX_EXPLAINED_CELLS", 1000)
    predictor = Predictor(graph_bytes(forest(reviews(200).select("review", "y")).model_))
    with serving(predictor) as server:
        for n_characters, status in ((MAX_CHARACTERS, 200), (MAX_CHARACTERS + 1, 400)):
            text = "x" * n_characters
            tensor = {"name": "categorical", "datatype": "BYTES", "shape": [1, 1], "data": [text]}
            assert server.post("/v2/models/model/infer", {"inputs": [tensor]}).status == status
            assert server.post("/predict", {"review": text}).status == status
        assert [server.post("/predict?explain=1", {"review": "x" * size}).status for size in (9, 999)] == [200, 413]


def test_reasons_score_a_long_text_a_few_copies_at_a_time():
    schema = Schema(
        "regression", ("y",), tuple(Column(name, "number") for name in "abcd"), (Column("t", "text", typical=""),)
    )
    sizes = []

    def score(numeric, categorical):
        lengths = np.vectorize(len)(categorical)
        sizes.append(lengths.sum())
        return lengths + numeric[:, :1]

    reasons = explain(schema, score, np.ones((1, 4)), np.array([["x" * 10**6]], object), 1)
    assert reasons["contribution_1"][0] == pytest.approx(10**6) and max(sizes) <= 2 * 10**6
