"""Named and float32 inputs, the Triton repository, thresholds and calibration."""

import dataclasses
import json
from types import SimpleNamespace

import numpy as np
import onnxruntime
import polars as pl
import pytest
from factories import frame_inputs, make_frame, make_inputs, make_model, make_schema, reference_scores
from sklearn.linear_model import LogisticRegression

from growboost.export import export_onnx
from growboost.models import LINKS, InputError
from growboost.serve import Predictor


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.onnx"


def labelled(model, n_rows, slope, intercept):
    """Rows whose targets follow the model's scores after this calibration, and those scores before it."""
    frame, rng = make_frame(model.schema, n_rows), np.random.default_rng(0)
    scores = reference_scores(model, *frame_inputs(frame, model.schema))
    if not model.schema.classes:
        return frame.with_columns(y=slope * scores[:, 0] + intercept + rng.normal(0, 0.1, n_rows)), scores
    drawn = (slope * np.log(scores) + intercept + rng.gumbel(size=scores.shape)).argmax(axis=1)
    return frame.with_columns(y=np.array(model.schema.classes)[drawn]), scores


def test_named_inputs_are_found_from_their_own_names(path):
    names = ["a.b", "a_b", "a b (c)", "年齢", "_0", "__1", "prediction", "prediction_"]
    schema = make_schema(n_numeric=6)
    columns = tuple(dataclasses.replace(column, name=name) for column, name in zip(schema.columns, names, strict=True))
    model = make_model(schema=dataclasses.replace(schema, numeric=columns[:6], categorical=columns[6:]))
    export_onnx(SimpleNamespace(model_=model), path, inputs="named")
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    inputs = json.loads(session.get_modelmeta().custom_metadata_map["growboost"])["inputs"]
    assert [tensor["name"] for tensor in inputs] == [*names[:6], "prediction__", "prediction_"]
    numeric, categorical = make_inputs(schema, 20, odd=0.2)
    values = dict(zip(names, [*numeric.T, *categorical.T], strict=True))
    [actual] = session.run(None, {tensor["name"]: values[tensor["columns"][0]][:, None] for tensor in inputs})
    np.testing.assert_allclose(actual, reference_scores(model, numeric, categorical), atol=1e-5)


def test_float32_is_refused_where_it_would_blur_a_column(path):
    schema = make_schema(n_numeric=1)
    epochs = dataclasses.replace(schema.numeric[0], usual=(1.7e9, 1.7e9 + 200))
    for name, model in [("x0", make_model(numeric=(epochs,))), ("when0", make_model(n_dates=1))]:
        with pytest.raises(InputError, match=f"float32 cannot .* '{name}'"):
            export_onnx(model, path, input_dtype="float32")


def test_triton_repository_holds_the_same_graph(path, tmp_path):
    export_onnx(make_model("binary"), path, triton=tmp_path / "repository")
    assert (tmp_path / "repository/model/1/model.onnx").read_bytes() == path.read_bytes()
    assert (tmp_path / "repository/model/config.pbtxt").read_text().splitlines()[3:] == [
        'input { name: "numeric" data_type: TYPE_FP64 dims: [3] }',
        'input { name: "categorical" data_type: TYPE_STRING dims: [2] }',
        'output { name: "prediction" data_type: TYPE_STRING dims: [1] }',
        'output { name: "probabilities" data_type: TYPE_FP32 dims: [2] }',
    ]


def test_threshold_decides_in_the_graph_and_counts_a_tie_as_positive(path):
    model = make_model("binary")
    inputs = make_inputs(model.schema, 500)
    export_onnx(model, path)
    positive = Predictor(path).scores(*inputs)[:, 1]
    for threshold in (0.3, positive[0], np.nextafter(positive[0], 1)):
        export_onnx(model, path, threshold=threshold)
        assert Predictor(path).threshold == threshold
        assert (Predictor(path).run(*inputs)["prediction"][:, 0] == np.where(positive >= threshold, "yes", "no")).all()


def test_two_classes_are_calibrated_as_logistic_regression_would(path):
    model = make_model("binary", members=("grownet", "rgf"), weight="w")
    frame, scores = labelled(model, 20_000, 0.6, [0, -1.0])
    frame = frame.with_columns(w=pl.int_range(pl.len()) % 3)
    export_onnx(model, path, calibrate=frame, threshold=0.25)
    log_odds = np.log(scores[:, 1:] / scores[:, :1])
    peer = LogisticRegression(C=1e9, tol=1e-8).fit(log_odds, frame["y"].to_numpy(), frame["w"].to_numpy())
    predictor = Predictor(path)
    np.testing.assert_allclose(predictor.predict_proba(frame), peer.predict_proba(log_odds), atol=2e-3)
    assert ((predictor.predict(frame) == "yes") == (predictor.predict_proba(frame)[:, 1] >= 0.25)).all()
    assert predictor.metadata["calibration"]["slope"] == pytest.approx(peer.coef_[0], abs=0.01)


def test_several_classes_get_one_slope_and_an_intercept_each(path, tmp_path):
    model = make_model("multiclass")
    frame, scores = labelled(model, 30_000, 1.8, [0, 1.0, -0.5])
    frame.write_parquet(tmp_path / "recent.parquet")
    export_onnx(model, path, calibrate=tmp_path / "recent.parquet")
    truth = LINKS["softmax"](1.8 * np.log(scores) + [0, 1.0, -0.5])
    np.testing.assert_allclose(Predictor(path).predict_proba(frame), truth, atol=0.02)


def test_rows_that_separate_perfectly_give_a_finite_slope(path):
    model = make_model("binary")
    slope = export_onnx(model, path, calibrate=labelled(model, 200, 1e6, 0)[0]).calibration.slope[0]
    assert 1 < slope < 20


def test_regression_is_calibrated_by_least_squares_and_counts_stay_positive(path):
    model = make_model()
    frame, scores = labelled(model, 500, 1.3, 40)
    export_onnx(model, path, calibrate=frame)
    line = np.polyfit(scores[:, 0], frame["y"], 1)
    np.testing.assert_allclose(Predictor(path).predict(frame), np.polyval(line, scores[:, 0]), atol=1e-4)

    counts = make_model(link="exp")
    frame = labelled(counts, 500, 2, -0.5)[0]
    export_onnx(counts, path, calibrate=frame)
    assert Predictor(path).predict(frame).min() > 0
    assert Predictor(path).predict(frame).mean() == pytest.approx(frame["y"].mean(), rel=1e-5)


def test_mistakes_are_named_and_harm_no_file(path, tmp_path):
    binary = make_model("binary")
    frame = labelled(binary, 300, 1, 0)[0]
    cases = [
        *[(binary, {"threshold": value}, "above 0 and below 1") for value in (0, 1, 1.5, float("nan"), "0.5")],
        (make_model("multiclass"), {"threshold": 0.5}, "two classes"),
        (binary, {"calibrate": frame.filter(y="no")}, "no row of class 'yes'"),
        (binary, {"calibrate": frame.drop("y")}, "'y'"),
        *[(binary, {"calibrate": frame.head(n_rows)}, "fewer than 30 rows") for n_rows in (0, 29)],
        (binary, {"calibrate": labelled(binary, 300, -3, 0)[0]}, "do not rise"),
        (make_model("ranking"), {"calibrate": frame}, "ranking scores"),
        (make_model(quantiles=(0.9,)), {"calibrate": frame}, "quantiles"),
        (binary, {"inputs": "flat"}, "'packed' or 'named'"),
        (binary, {"input_dtype": "float16"}, "'float64' or 'float32'"),
        (binary, {"triton": path}, "Triton repository"),
        (binary, {"triton": tmp_path}, None),
        (LogisticRegression(), {}, "after calling fit"),
    ]
    path.write_text("earlier")
    (tmp_path / "model").write_text("in the way")
    for model, options, message in cases:
        with pytest.raises(InputError, match=message):
            export_onnx(model, path, **options)
    assert path.read_text() == "earlier"
    assert sorted(file.name for file in tmp_path.iterdir()) == ["model", "model.onnx"]
