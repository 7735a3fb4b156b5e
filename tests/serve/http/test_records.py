"""`POST /predict`, drift and limits, against a real server."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
from factories import frame_inputs, make_frame, make_inputs, make_model, reference_scores
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from servers import PATIENCE, receive, serving

from growboost.export import export_onnx, graph_bytes
from growboost.serve import Predictor
from growboost.serve.http.messages import MAX_BODY_BYTES, MAX_ROWS
from growboost.serve.http.metrics import Metrics
from growboost.serve.http.scorer import Scorer

MODEL = make_model("multiclass", members=("grownet", "rgf"), n_dates=1)
ROW = {"x0": 0.5, "x1": -1, "x2": 2.0, "when0": "2023-05-06T07:08:09", "c0": "東京", "c1": "a"}
JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-(10**400), 10**400) | st.floats() | st.text(st.characters(), max_size=5),
    lambda values: st.lists(values, max_size=3) | st.dictionaries(st.sampled_from([*ROW, ""]), values, max_size=3),
    max_leaves=4,
)


@pytest.fixture(scope="module")
def graph():
    return graph_bytes(MODEL)


@pytest.fixture(scope="module")
def server(graph):
    with serving(Predictor(graph)) as server:
        yield server


def probabilities(answers):
    return pl.DataFrame(answers).select("probability_apple", "probability_fig", "probability_pear").to_numpy()


@pytest.mark.parametrize("n_rows", [1, 5, 40, 1000])  # On the event loop, scored in a thread, and read in one too.
def test_records_get_the_reference_scores(server, n_rows):
    frame = make_frame(MODEL.schema, n_rows, odd=0.2)
    answers = server.post("/predict", frame.select(frame.columns[::-1]).with_columns(extra=1).to_dicts()).json
    expected = reference_scores(MODEL, *frame_inputs(frame, MODEL.schema))
    assert_allclose(probabilities(answers), expected, atol=1e-5)
    assert [answer["prediction"] for answer in answers] == [MODEL.schema.classes[i] for i in expected.argmax(axis=1)]


def test_the_answer_has_the_shape_of_the_question(server):
    assert [server.post("/predict", ROW).json] == server.post("/predict", [ROW]).json
    assert server.post("/predict", []).json == server.post("/predict?explain=1", []).json == []


def test_values_are_read_as_predictor_reads_them(server):
    dressed = ROW | {"x0": "50%", "x1": "-1", "when0": 1_683_356_889, "c0": " 東京"}
    assert server.post("/predict", dressed).json == pytest.approx(server.post("/predict", ROW).json, abs=1e-6)


def test_named_float32_quantiles(tmp_path):
    model = make_model(quantiles=(0.1, 0.9))
    export_onnx(model, tmp_path / "model.onnx", inputs="named", input_dtype="float32")
    frame = make_frame(model.schema, 3)
    with serving(Predictor(tmp_path / "model.onnx")) as server:
        answers = pl.DataFrame(server.post("/predict", frame.to_dicts()).json)
    assert answers.columns == ["prediction_q0.1", "prediction_q0.9"]
    assert_allclose(answers.to_numpy(), reference_scores(model, *frame_inputs(frame, model.schema)), atol=1e-5)


def test_explain_adds_the_predictors_reasons(server, graph):
    reasons = Predictor(graph).explain(ROW, 2).row(0, named=True)
    assert server.post("/predict?explain=2", ROW).json == server.post("/predict", ROW).json | reasons


def test_adverse_reasons_are_those_that_raise_the_probability():
    with serving(Predictor(graph_bytes(make_model("binary", n_dates=1)))) as server:
        every, adverse = (server.post(f"/predict?explain=6&adverse={flag}", ROW).json for flag in ("false", "true"))
    raising = [every[f"reason_{place}"] for place in range(1, 7) if every[f"contribution_{place}"] > 0]
    assert 0 < len(raising) < 6
    assert [adverse[f"reason_{place}"] for place in range(1, 7)] == raising + [None] * (6 - len(raising))


@pytest.mark.parametrize(
    ("path", "content", "status", "words"),
    [
        ("/predict", b"", 400, "not valid JSON"),
        ("/predict", b'{"x0": 1,', 400, "line 1 column 9"),
        ("/predict", b'{"x0": 1, "x0": 2}', 400, "x0"),
        ("/predict", b'{"c0": "\xff"}', 400, "not valid JSON"),
        ("/predict", b"[" * 5000, 400, "not valid JSON"),
        ("/predict", [ROW, 3], 400, "Row 2"),
        ("/predict", {name: ROW[name] for name in ROW if name != "x2"}, 400, "'x2'"),
        ("/predict", [ROW, ROW | {"x1": "abc"}], 400, "'x1'"),
        ("/predict", ROW | {"when0": "soon"}, 400, "'when0'"),
        ("/predict", ROW | {"c0": ["a"]}, 400, "'c0'"),
        ("/predict?explain=0", ROW, 400, "'explain'"),
        ("/predict?explain=two", ROW, 400, "'explain'"),
        ("/predict?adverse=true", ROW, 400, "add 'explain'"),
        ("/predict?explain=2&adverse=1", ROW, 400, "'adverse'"),
        ("/predict?explain=2&adverse=true", ROW, 400, "two classes"),
        ("/predict?explian=2", ROW, 400, "'explian'"),
        ("/predict?explain=1", [ROW] * 1001, 413, "1,000"),
        ("/predict", [{}] * (MAX_ROWS + 1), 413, "100,000"),
        ("/predict", [[]] * 500_000, 413, "500,000"),
        ("/elsewhere", ROW, 404, "Not Found"),
        ("/metrics", ROW, 405, "Method Not Allowed"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_mistake_is_named(server, path, content, status, words):
    reply = server.post(path, content)
    assert reply.status == status
    assert words in reply.json["error"]


@settings(max_examples=150)
@given(st.sampled_from(list(ROW)), JSON, st.booleans())
def test_any_json_is_scored_or_refused(server, column, value, is_whole_body):
    reply = server.post("/predict", value if is_whole_body else [ROW, ROW | {column: value}])
    assert reply.status in (200, 400), reply.body
    assert reply.status == 400 or not reply.json or np.isfinite(probabilities(reply.json)).all()


def test_a_long_body_is_refused_before_it_is_sent(server):
    with server.connect() as connection:
        connection.request("POST", "/predict", headers={"Content-Length": MAX_BODY_BYTES + 1})
        reply = receive(connection)
    assert reply.status == 413
    assert f"{MAX_BODY_BYTES:,}" in reply.json["error"]


def test_a_long_body_of_no_declared_length_and_a_compressed_one_are_refused(server):
    assert server.send("POST", "/predict", iter([b" " * (MAX_BODY_BYTES // 8)] * 9)).status == 413
    assert server.post("/predict", ROW, {"Content-Encoding": "gzip"}).status == 415


def test_requests_scored_together_get_their_own_rows(graph):
    predictor, sizes = Predictor(graph), []
    run = predictor.run
    predictor.run = lambda numeric, categorical: sizes.append(len(numeric)) or run(numeric, categorical)
    scorer = Scorer(predictor, Metrics(MODEL.schema), strict=False)
    requests = [make_inputs(MODEL.schema, n_rows, seed) for seed, n_rows in enumerate([2, 0, 1, 4, 3])]

    async def score():
        results = [scorer.together(*request) for request in requests]
        results.pop(3).cancel()
        del requests[3]
        return await asyncio.gather(*results)

    for outputs, request in zip(asyncio.run(score()), requests, strict=True):
        assert_allclose(outputs["probabilities"], run(*request)["probabilities"], atol=1e-6)
    assert sizes == [6]


@pytest.mark.parametrize(("path", "n_rows"), [("/predict", 100), ("/predict?explain=1", 1)])
def test_a_long_request_holds_up_neither_health_checks_nor_single_rows(graph, path, n_rows):
    predictor, started, released = Predictor(graph, threads=1), threading.Event(), threading.Event()
    run = predictor.run

    def stall_once(numeric, categorical):
        predictor.run = run
        started.set()
        released.wait(PATIENCE)
        return run(numeric, categorical)

    predictor.run = stall_once
    with serving(predictor) as server, ThreadPoolExecutor(1) as pool:
        long = pool.submit(server.post, path, [ROW] * n_rows)
        assert started.wait(PATIENCE)
        statuses = server.get("/v2/health/ready").status, server.post("/predict", ROW).status, long.done()
        released.set()
        assert statuses == (200, 200, False)
        assert len(long.result().json) == n_rows


def test_a_failure_is_logged_without_the_row(graph, caplog):
    def fail(numeric, categorical):
        raise RuntimeError(categorical[0, 0])

    predictor, row = Predictor(graph), ROW | {"c0": "private"}
    predictor.run = fail
    with serving(predictor) as server:
        assert server.post("/predict", row).status == 500
    assert "RuntimeError" in caplog.text
    assert "private" not in caplog.text


def test_strict_refuses_by_column_and_row_and_still_counts(graph):
    with serving(Predictor(graph), strict=True) as server:
        assert server.post("/predict", ROW | {"x1": None}).status == 200  # Training saw gaps in this column.
        for column, value in [("x0", None), ("x2", 1e6), ("c1", "new")]:
            reply = server.post("/predict", [ROW, ROW | {column: value}])
            assert reply.status == 422
            assert f"{column!r}" in reply.json["error"] and "row 2" in reply.json["error"]
        metrics = server.metrics()
    assert metrics["growboost_rows_total",] == 7
    assert metrics["growboost_new_gaps", "x0"] == metrics["growboost_gaps_total", "x1"] == 1
    assert metrics["growboost_new_gaps", "x1"] == 0
    assert metrics["growboost_out_of_range_total", "x2"] == metrics["growboost_unseen_categories_total", "c1"] == 1
    assert metrics["growboost_request_seconds_count", "predict", "422"] == 3
