"""The same files and rows on other runtimes, through real clients, and under Triton's schema."""

import contextlib
import dataclasses
import json
import re
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from factories import make_inputs, make_model, make_schema, reference_scores
from numpy.testing import assert_allclose
from servers import serving

from growboost.export import export_onnx
from growboost.models import Column, Link
from growboost.serve import Predictor

HERE = Path(__file__).parent
BLEND = ("grownet", "rgf")
ODD_NAMES = tuple(Column(name, "number", usual=(-3, 3)) for name in ("a.b", "a_b", 'a "b" (c)\\', "年齢", "prediction"))
# Each case: the arguments of make_model, and those of export_onnx.
CASES = {
    "grownet": ({"n_dates": 1, "size": {"n_knots": 49, "width": 4, "d_hidden": 32}}, {}),
    "rgf": ({"task": "multiclass", "members": ("rgf",), "link": "one_vs_rest", "n_dates": 1}, {}),
    "blend": ({"task": "binary", "members": BLEND, "n_dates": 1, "classes": ("Zürich", "東京🙂")}, {"threshold": 0.4}),
    "named": (
        {"task": "multiclass", "members": BLEND, "numeric": ODD_NAMES, "classes": (10, 2, -1)},
        {"inputs": "named"},
    ),
    "float32": ({"task": "binary", "members": BLEND, "classes": (False, True)}, {"input_dtype": "float32"}),
    "named_float32": ({"quantiles": (0.1, 0.5, 0.9)}, {"inputs": "named", "input_dtype": "float32"}),
    "wide": ({"n_numeric": 40, "n_categorical": 0, "link": "softplus", "size": {"n_knots": 49}}, {}),
    "texts": ({"n_numeric": 0, "members": BLEND, "link": Link("exp", (2.0,), (1e6,))}, {}),
}


@dataclasses.dataclass
class Case:
    path: Path
    predictor: Predictor
    numeric: np.ndarray
    categorical: np.ndarray
    scores: np.ndarray

    def rows(self, chosen):
        return Case(self.path, self.predictor, self.numeric[chosen], self.categorical[chosen], self.scores[chosen])

    def describe(self, **more):
        """The inputs as a caller in another language would find them. Numbers go as text: JSON has no NaN."""
        rows = [
            [*map(json.dumps, numbers), *texts] for numbers, texts in zip(self.numeric, self.categorical, strict=True)
        ]
        columns = dict(zip([column.name for column in self.predictor.schema.columns], np.array(rows).T, strict=True))
        inputs = []
        for tensor in self.predictor.metadata["inputs"]:
            values = np.column_stack([columns[name] for name in tensor["columns"]])
            inputs.append(tensor | {"shape": values.shape, "data": values.ravel().tolist()})
        return {"path": str(self.path), "inputs": inputs, **more}

    def check(self, outputs):
        expected = self.predictor.run(self.numeric, self.categorical)
        assert outputs.keys() == expected.keys()
        scores = outputs.get("probabilities", outputs["prediction"])
        assert_allclose(scores, self.scores.ravel(), atol=1e-5, rtol=0, err_msg=self.path.stem)
        if "probabilities" in expected:
            assert outputs["prediction"] == expected["prediction"].ravel().tolist()


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    folder, cases = tmp_path_factory.mktemp("hosts"), []
    for name, (shape, options) in CASES.items():
        model, path = make_model(**shape), folder / f"{name}.onnx"
        export_onnx(model, path, triton=folder / "repository", **options)
        numeric, categorical = make_inputs(model.schema, 60, seed=5, odd=0.15)
        with np.errstate(over="ignore"):
            numeric = numeric.astype(options.get("input_dtype", "float64")).astype(np.float64)
        cases.append(Case(path, Predictor(path), numeric, categorical, reference_scores(model, numeric, categorical)))
    return cases


def written(folder, descriptions):
    (folder / "cases.json").write_text(json.dumps(descriptions))
    return folder / "cases.json"


@pytest.mark.parametrize(
    ("host", "script", "version"),
    [
        (".venv-oldest", "run_onnxruntime.py", "1.15."),
        (".venv-newest", "run_onnxruntime.py", "1."),
        ("node_modules", "run_onnxruntime.mjs", "1."),
    ],
)
def test_every_runtime_gives_the_reference_scores(run_in, cases, tmp_path, host, script, version):
    printed = run_in(host, HERE / script, written(tmp_path, [case.describe() for case in cases]))
    assert printed["version"].startswith(version)
    for case, outputs in zip(cases, printed["results"], strict=True):
        case.check(outputs)


def test_real_clients_get_the_reference_scores(run_in, cases, tmp_path):
    # kserve's JSON writer turns an infinity into null, which is a gap.
    finite = [case.rows(~np.isinf(case.numeric).any(axis=1)) for case in cases]
    with contextlib.ExitStack() as stack:
        descriptions = [case.describe(port=stack.enter_context(serving(case.predictor)).port) for case in finite]
        printed = run_in(".venv-clients", HERE / "run_clients.py", written(tmp_path, descriptions))
    assert len(printed) == 4
    for results in printed.values():
        for case, outputs in zip(finite, results, strict=True):
            case.check(outputs)


def test_triton_configurations_parse_and_describe_their_graphs(run_in, cases):
    folders = [case.path.parent / "repository" / case.path.stem for case in cases]
    configs = run_in(".venv-newest", HERE / "read_triton_config.py", *(folder / "config.pbtxt" for folder in folders))
    types = {"double": "FP64", "float": "FP32", "string": "STRING", "int64": "INT64", "bool": "BOOL"}
    for folder, config in zip(folders, configs, strict=True):
        session = onnxruntime.InferenceSession(folder / "1" / "model.onnx")
        assert config["backend"] == "onnxruntime" and config["max_batch_size"] > 4
        for role, tensors in {"input": session.get_inputs(), "output": session.get_outputs()}.items():
            assert all(isinstance(tensor.shape[0], str) for tensor in tensors)
            assert config[role] == [
                {"name": tensor.name, "data_type": f"TYPE_{types[tensor.type[7:-1]]}", "dims": [str(tensor.shape[1])]}
                for tensor in tensors
            ]


@pytest.mark.parametrize(
    ("host", "language", "file"), [(".venv-oldest", "python", "a.py"), ("node_modules", "js", "a.mjs")]
)
def test_the_manuals_examples_agree_with_predictor(run_in, cli, tmp_path, host, language, file):
    numeric = (
        Column("age", "number", usual=(18, 80)),
        Column("signup", "date", usual=(1.6e9, 1.7e9)),
        Column("spend", "number", usual=(0, 500)),
    )
    categorical = (Column("city", "category", typical="Oslo", levels=("Oslo", "Lyon")),)
    schema = make_schema("binary", numeric=numeric, categorical=categorical)
    export_onnx(make_model(schema=schema, members=BLEND), tmp_path / "model.onnx")
    (tmp_path / "model.json").write_text(cli("inspect", tmp_path / "model.onnx", "--json").out, encoding="utf-8")
    (tmp_path / "node_modules").symlink_to(HERE.parents[1] / "node_modules")
    section = (
        (HERE.parents[1] / "docs" / "deployment.md").read_text(encoding="utf-8").partition("## Plain onnxruntime")[2]
    )
    (tmp_path / file).write_text(re.search(rf"```{language}\n(.*?)```", section, re.DOTALL)[1])
    row = {"age": 41, "city": "Lyon", "signup": "2023-04-01", "spend": None}
    no, yes = Predictor(tmp_path / "model.onnx").predict_proba(row)[0]
    assert run_in(host, file, cwd=tmp_path) == pytest.approx({"no": no, "yes": yes}, abs=1e-5)
