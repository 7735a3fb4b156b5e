"""Predictor against the NumPy reference, for each kind of data and each export layout."""

import dataclasses
import pickle
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import polars as pl
import pytest
from factories import frame_inputs, make_frame, make_inputs, make_model, reference_scores

from growboost.export import export_onnx, graph_bytes
from growboost.export.check import checked_graph
from growboost.models import InputError, save_model
from growboost.models.graph.decision import Decision
from growboost.models.graph.tensors import Layout
from growboost.serve import Predictor
from growboost.tables import to_inputs

FORMS = {
    "polars": lambda frame: frame,
    "lazy": lambda frame: frame.lazy(),
    "pandas": lambda frame: frame.to_pandas(),
    "records": lambda frame: frame.to_dicts(),
    "columns": lambda frame: frame.to_dict(as_series=False),
    "reordered with an extra": lambda frame: frame.select(pl.lit(1).alias("extra"), *frame.columns[::-1]),
}


@pytest.fixture(scope="module")
def model():
    return make_model("multiclass", members=("grownet", "rgf"), n_dates=1)


@pytest.fixture(scope="module")
def predictor(model):
    return Predictor(graph_bytes(model), threads=2, device="cpu")


@pytest.mark.parametrize("n_rows", [1, 2, 2000])
@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_data_scores_alike(model, predictor, form, n_rows):
    frame = make_frame(model.schema, n_rows, odd=0.1)
    expected = reference_scores(model, *frame_inputs(frame, model.schema))
    np.testing.assert_allclose(predictor.predict_proba(FORMS[form](frame)), expected, atol=1e-5)
    assert predictor.predict(FORMS[form](frame)).tolist() == [model.schema.classes[i] for i in expected.argmax(axis=1)]


def test_a_row_scores_the_same_alone_and_no_rows_give_no_scores(model, predictor):
    frame = make_frame(model.schema, 1000)
    alone = predictor.predict_proba(frame.row(777, named=True))
    np.testing.assert_allclose(alone[0], predictor.predict_proba(frame)[777], atol=1e-6)
    assert predictor.predict(frame.clear()).shape == (0,)
    assert predictor.predict_proba(frame.clear()).shape == (0, 3)


def odd_categories(schema, n_rows):
    """Known, unknown, padded and missing texts in one column; only known ones and gaps in the other."""
    frame = make_frame(schema, n_rows, odd=0.1)
    padded = pl.when(pl.int_range(n_rows) % 7 == 0).then(" " + pl.col("c0")).otherwise("c0")
    return frame.with_columns(c0=padded, c1=pl.col("c1").replace("never seen", None))


@pytest.mark.parametrize("inputs", ["packed", "named"])
@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
def test_a_large_batch_goes_by_codes_and_scores_as_its_strings_do(inputs, dtype):
    # As many numbers as texts, so that the tensors of no rows are declared just like others.
    model = make_model("binary", members=("grownet", "rgf"), n_numeric=2, n_categorical=2)
    predictor = Predictor(checked_graph(model, Layout(inputs), Decision()), device="cpu")
    frame = odd_categories(model.schema, 4000).cast({"c0": dtype, "c1": dtype})
    by_strings = predictor.run(*to_inputs(frame, model.schema))["probabilities"]
    assert predictor._runner.takes_codes
    np.testing.assert_array_equal(predictor.predict_proba(frame), by_strings)
    np.testing.assert_array_equal(predictor.predict_proba(frame.to_pandas()), by_strings)


def test_the_file_itself_takes_only_raw_rows(model):
    assert [value.name for value in onnx.load_from_string(graph_bytes(model)).graph.input] == ["numeric", "categorical"]


def test_a_file_that_another_tool_rewrote_keeps_to_strings(model, predictor):
    proto, frame = onnx.load_from_string(graph_bytes(model)), make_frame(model.schema, 2000)
    del proto.metadata_props[-1]  # The checksum.
    rewritten = Predictor(
        onnx.compose.add_prefix(proto, "a", rename_inputs=False, rename_outputs=False).SerializeToString()
    )
    np.testing.assert_array_equal(rewritten.predict_proba(frame), predictor.predict_proba(frame))


def test_a_graph_that_knows_more_levels_than_its_schema_keeps_to_strings():
    model = make_model()
    fewer = tuple(dataclasses.replace(column, levels=column.levels[:2]) for column in model.schema.categorical)
    frame = make_frame(model.schema, 2000)
    content = graph_bytes(dataclasses.replace(model, schema=dataclasses.replace(model.schema, categorical=fewer)))
    expected = reference_scores(model, *frame_inputs(frame, model.schema))[:, 0]
    np.testing.assert_allclose(Predictor(content, device="cpu").predict(frame), expected, atol=1e-5)


def test_whole_numbers_given_to_run_are_categories_and_not_codes():
    model = make_model(n_categorical=1)
    predictor, numeric = Predictor(graph_bytes(model), device="cpu"), np.zeros((1, 3))
    unknown = predictor.scores(numeric, np.array([["never seen"]]))
    assert predictor.scores(numeric, np.array([[1]], np.int32)) == unknown


def test_several_outputs_come_as_columns():
    model = make_model(quantiles=(0.1, 0.5, 0.9))
    predictor, frame = Predictor(graph_bytes(model)), make_frame(model.schema, 5)
    assert predictor.predict(frame).shape == (5, 3)
    with pytest.raises(InputError, match="no probabilities"):
        predictor.predict_proba(frame)


def test_schema_and_training_survive_the_file(model, predictor):
    assert (predictor.schema, predictor.training, predictor.threshold) == (model.schema, model.training, None)


@pytest.mark.parametrize("inputs", ["packed", "named"])
@pytest.mark.parametrize("input_dtype", ["float64", "float32"])
def test_every_layout_is_served(tmp_path, inputs, input_dtype):
    model = make_model(members=("grownet", "rgf"))
    export_onnx(model, tmp_path / "model.onnx", inputs=inputs, input_dtype=input_dtype)
    numeric, categorical = make_inputs(model.schema, 2000, seed=5, odd=0.1)
    scores = Predictor(tmp_path / "model.onnx").scores(numeric, categorical)
    np.testing.assert_allclose(scores, reference_scores(model, numeric, categorical), atol=1e-5)


def test_many_threads_share_one_predictor_and_none_is_left_behind(model, predictor):
    batches = [make_inputs(model.schema, n_rows, seed=n_rows) for n_rows in (1, 3000, 7, 1700) * 4]
    expected, before = [predictor.scores(*batch) for batch in batches], threading.active_count()
    with ThreadPoolExecutor(8) as pool:
        for actual, wanted in zip(pool.map(lambda batch: predictor.scores(*batch), batches), expected, strict=True):
            np.testing.assert_array_equal(actual, wanted)
    assert threading.active_count() == before


@pytest.mark.parametrize("form", ["polars", "pandas", "float32", "float64"])
def test_a_large_table_is_never_copied_whole(monkeypatch, form):
    monkeypatch.setattr("growboost.serve.scoring.predictor.BLOCK_VALUES", 20_000)
    monkeypatch.setattr("growboost.tables.core.table.CHUNK_VALUES", 20_000)
    model = make_model(n_numeric=20, n_categorical=0)
    predictor, frame = Predictor(graph_bytes(model)), make_frame(model.schema, 30_000).cast(pl.Float32)
    data = (
        frame if form == "polars" else frame.to_pandas() if form == "pandas" else frame.to_numpy(order="c").astype(form)
    )
    tracemalloc.start()
    scores = predictor.predict(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30_000 * 20 * 8 / 4
    np.testing.assert_allclose(scores, reference_scores(model, *frame_inputs(frame, model.schema))[:, 0], atol=1e-5)


def test_predictor_can_be_sent_to_another_process(model, predictor):
    inputs = make_inputs(model.schema, 10)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(predictor)).scores(*inputs), predictor.scores(*inputs))


def test_no_rows_never_reach_onnxruntime(monkeypatch):
    predictor = Predictor(graph_bytes(make_model(quantiles=(0.1, 0.9))))
    monkeypatch.setattr("onnxruntime.InferenceSession.run", None)
    assert predictor.predict([]).shape == (0, 2)


def test_a_pickle_of_the_first_release_opens(model, predictor):
    arguments = pickle.dumps((graph_bytes(model), 3, "cpu"), protocol=0).removesuffix(b".")
    opened = pickle.loads(b"cgrowboost.serve.predictor\n_reopen\n" + arguments + b"R.")
    inputs = make_inputs(model.schema, 5)
    np.testing.assert_array_equal(opened.scores(*inputs), predictor.scores(*inputs))
    assert (opened.threads, opened.device) == (3, "cpu")


def test_reasons_add_up_to_the_prediction():
    model = make_model()
    predictor, frame = Predictor(graph_bytes(model)), make_frame(model.schema, 4)
    total = predictor.explain(frame, 2).select(pl.selectors.numeric()).sum_horizontal()
    np.testing.assert_allclose(total, predictor.predict(frame), atol=1e-5)


def test_mistakes_in_a_call_are_named(model, predictor):
    with pytest.raises(InputError, match="'x1'"):
        predictor.predict(make_frame(model.schema, 3).drop("x1"))
    with pytest.raises(InputError, match=r"shapes \(3, 4\) and \(3, 2\)"):
        predictor.run(np.zeros((3, 5)), np.full((3, 2), "a", object))
    for options in ({"threads": 0}, {"threads": 1.5}, {"device": "gpu"}):
        with pytest.raises(InputError, match=f"{next(iter(options))} must be"):
            Predictor(b"", **options)


def test_unusable_files_get_one_sentence(model, tmp_path, capfd):
    content = graph_bytes(model)
    foreign, newer = onnx.load_from_string(content), onnx.load_from_string(content)
    onnx.helper.set_model_props(foreign, {})
    onnx.helper.set_model_props(newer, {"growboost": '{"version": 99}'})
    save_model(model, tmp_path / "trained")
    cases = {
        b"": "damaged",
        b"age,city\n1,a\n": "not a model file",
        content[: len(content) // 2]: "damaged",
        foreign.SerializeToString(): "not from `growboost export`",
        newer.SerializeToString(): "newer growboost",
        (tmp_path / "trained").read_bytes(): "make one with `growboost export",
    }
    for place in range(100, len(content) - 40, len(content) // 20):
        cases[content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :]] = "damaged"
    for data, message in cases.items():
        (tmp_path / "model.onnx").write_bytes(data)
        with pytest.raises(InputError, match=f"model.onnx .*{message}"):
            Predictor(tmp_path / "model.onnx")
    for path, message in [(tmp_path / "absent", "no model file"), (tmp_path, "Cannot read")]:
        with pytest.raises(InputError, match=message):
            Predictor(path)
    assert capfd.readouterr() == ("", "")
