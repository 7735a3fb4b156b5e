"""The Open Inference Protocol on the wire, and the OpenAPI description. Real clients are in tests/hosts."""

import copy
import dataclasses
import struct

import jsonschema
import numpy as np
import openapi_spec_validator
import pytest
from factories import make_model, make_schema, reference_scores
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from servers import serving, to_json

from growboost.export import export_onnx, graph_bytes
from growboost.models import Column
from growboost.serve import Predictor

MODEL = make_model("binary", n_numeric=2, n_categorical=1)
INFER = "/v2/models/model/infer"
NUMERIC = {"name": "numeric", "datatype": "FP64", "shape": [2, 2], "data": [0.5, None, 1, 2]}
CATEGORICAL = {"name": "categorical", "datatype": "BYTES", "shape": [2, 1], "data": ["Zürich", None]}
EXPECTED = reference_scores(MODEL, np.array([[0.5, np.nan], [1, 2]]), np.array([["Zürich"], [""]], object))
NUMBERS = struct.pack("<4d", 0.5, np.nan, 1, 2)
TEXTS = b"\7\0\0\0Z\xc3\xbcrich\0\0\0\0"


@pytest.fixture(scope="module")
def server():
    with serving(Predictor(graph_bytes(MODEL))) as server:
        yield server


def with_numeric(**fields):
    return {"inputs": [NUMERIC | fields, CATEGORICAL]}


def binary(numbers=NUMBERS, texts=TEXTS, extra=b"", **fields):
    """The body and the headers of a request with binary tensors."""
    inputs = [
        {key: tensor[key] for key in tensor if key != "data"} | {"parameters": {"binary_data_size": len(raw)}}
        for tensor, raw in ((NUMERIC, numbers), (CATEGORICAL, texts))
    ]
    header = to_json({"inputs": inputs, **fields})
    return header + numbers + texts + extra, {"Inference-Header-Content-Length": len(header)}


@pytest.mark.parametrize("data", [NUMERIC["data"], [[0.5, np.nan], [1, 2]]])
def test_json_tensors_flat_or_nested_in_any_order(server, data):
    request = {"id": "seven", "inputs": [CATEGORICAL, NUMERIC | {"data": data}], "outputs": [{"name": "probabilities"}]}
    reply = server.post("/v2/models/model/versions/1/infer", request).json
    [output] = reply.pop("outputs")
    assert reply == {"model_name": "model", "model_version": "1", "id": "seven"}
    assert_allclose(output.pop("data"), EXPECTED.ravel(), atol=1e-5)
    assert output == {"name": "probabilities", "datatype": "FP32", "shape": [2, 2]}


def test_binary_tensors_in_and_out(server):
    outputs = [{"name": "prediction", "parameters": {"binary_data": False}}, {"name": "probabilities"}]
    reply = server.post(INFER, *binary(outputs=outputs, parameters={"binary_data_output": True}))
    length = int(reply.headers["Inference-Header-Content-Length"])
    labels = [MODEL.schema.classes[index] for index in EXPECTED.argmax(axis=1)]
    assert dataclasses.replace(reply, body=reply.body[:length]).json["outputs"][0]["data"] == labels
    assert_allclose(struct.unpack("<4f", reply.body[length:]), EXPECTED.ravel(), atol=1e-5)


def test_no_rows(server):
    inputs = [NUMERIC | {"shape": [0, 2], "data": []}, CATEGORICAL | {"shape": [0, 1], "data": []}]
    outputs = server.post(INFER, {"inputs": inputs}).json["outputs"]
    assert [(output["shape"], output["data"]) for output in outputs] == [([0, 1], []), ([0, 2], [])]


def test_metadata_says_what_each_tensor_holds(server):
    metadata = server.get("/v2/models/model").json
    assert [tuple(tensor.values()) for tensor in metadata["inputs"] + metadata["outputs"]] == [
        ("numeric", "FP64", [-1, 2], {"columns": '["x0","x1"]'}),
        ("categorical", "BYTES", [-1, 1], {"columns": '["c0"]'}),
        ("prediction", "BYTES", [-1, 1], {"columns": '["prediction"]'}),
        ("probabilities", "FP32", [-1, 2], {"classes": '["no","yes"]'}),
    ]
    for path in ("/v2/models/other", "/v2/models/other/ready", "/v2/models/model/versions/2"):
        assert server.get(path).status == 404
    assert "'model'" in server.post("/v2/models/other/infer", with_numeric()).json["error"]
    assert server.post("/v2/models/model/versions/2/infer", with_numeric()).status == 404
    assert server.get("/v2/models/model/infer").status == 405


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([[]], "'inputs'"),
        ([{"inputs": {}}], "'inputs'"),
        ([{"inputs": [NUMERIC]}], "lacks 'categorical'"),
        ([{"inputs": [NUMERIC, NUMERIC]}], "'numeric' twice"),
        ([{"inputs": [NUMERIC, 5]}], "inputs[1]"),
        ([with_numeric(name="numbers")], "'numbers'"),
        ([with_numeric(datatype="BYTES")], "'numeric', 'datatype'"),
        ([with_numeric(shape=[4])], "'numeric', 'shape'"),
        ([with_numeric(shape=[3, 2])], "'numeric', 'shape'"),
        ([with_numeric(shape=[1, 2], data=[1, 2])], "'categorical', 'shape'"),
        ([with_numeric(data=[1, 2, "3", 4])], "row 2, position 1"),
        ([with_numeric(data=[[1], [2, 3, 4]])], "'numeric', 'data'"),
        ([with_numeric(data=[1, 2, 3, 10**400])], "'numeric', 'data'"),
        ([with_numeric(parameters={"binary_data_size": 32})], "'binary_data_size'"),
        ([{"inputs": [NUMERIC, CATEGORICAL | {"data": ["a", 2]}]}], "'categorical', 'data'"),
        ([with_numeric() | {"id": 7}], "'id'"),
        ([with_numeric() | {"outputs": [{"name": "score"}]}], "'score'"),
        ([with_numeric() | {"outputs": [{"name": "prediction", "parameters": {"classification": 2}}]}], "classif"),
        ([with_numeric(), {"Inference-Header-Content-Length": "-1"}], "Inference-Header-Content-Length"),
        ([with_numeric(), {"Inference-Header-Content-Length": "9999"}], "Inference-Header-Content-Length"),
        (binary(numbers=NUMBERS[:-1]), "'numeric', 'binary_data_size'"),
        (binary(texts=TEXTS[:-1]), "'categorical', 'binary_data_size'"),
        (binary(texts=b"\xff\xff\xff\xffa"), "'categorical', 'binary_data_size'"),
        (binary(texts=b"\0\0\0\0\1\0\0\0\xff"), "UTF-8 in row 2"),
        (binary(extra=b"ab"), "2 bytes more"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_mistake_is_named(server, arguments, words):
    reply = server.post(INFER, *arguments)
    assert reply.status == 400
    assert words in reply.json["error"]


@settings(max_examples=150)
@given(st.data())
def test_a_changed_field_or_byte_is_scored_or_refused(server, data):
    request = copy.deepcopy(with_numeric() | {"outputs": [{"name": "prediction"}]})
    holder = data.draw(st.sampled_from([request, *request["inputs"], *request["outputs"]]))
    values = st.recursive(
        st.sampled_from([None, True, -1, 2, 2**70, 1.5, "FP32", ""]),
        lambda inner: st.lists(inner, max_size=2) | st.fixed_dictionaries({"binary_data_size": inner}),
    )
    holder[data.draw(st.sampled_from([*holder, "parameters", "id"]))] = data.draw(values)
    assert server.post(INFER, request).status in (200, 400, 413)
    body, headers = binary()
    at = data.draw(st.integers(0, len(body) - 1))
    assert server.post(INFER, body[:at] + data.draw(st.binary(max_size=2)) + body[at + 1 :], headers).status in (
        200,
        400,
    )


@pytest.mark.parametrize("inputs", ["packed", "named"])
def test_the_openapi_description_is_valid_and_its_examples_score(tmp_path, inputs):
    hostile = '<b>"a"\\\n[x](y)'
    numeric = [
        Column(hostile, "number", usual=(0, 1)),
        Column("member", "boolean", usual=(0, 1), typical=1.0),
        Column("day", "date", usual=(0, 1e9), typical=86_400.0),
        Column("seen", "datetime", usual=(0, 1e9), typical=1e8),
        Column("alarm", "time", usual=(0, 86_399), typical=3600.0),
    ]
    schema = make_schema("binary", numeric=tuple(numeric), classes=(False, True))
    export_onnx(make_model(schema=schema), tmp_path / "model.onnx", inputs=inputs)
    with serving(Predictor(tmp_path / "model.onnx"), "my model") as server:
        document = server.get("/openapi.json").json
        openapi_spec_validator.validate(document)
        replies = []
        for path, methods in document["paths"].items():
            if "get" in methods:
                assert server.get(path).status == 200
                continue
            question = methods["post"]["requestBody"]["content"]["application/json"]
            jsonschema.validate(question["example"], question["schema"])
            replies.append(server.post(path, question["example"]).json)
            jsonschema.validate(
                replies[-1], methods["post"]["responses"]["200"]["content"]["application/json"]["schema"]
            )
        assert replies[0]["probability_true"] == pytest.approx(replies[1]["outputs"][1]["data"][1])
        assert server.metrics()["growboost_gaps_total", hostile] == 0
