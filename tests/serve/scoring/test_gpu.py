"""Scoring on a real GPU, against the NumPy reference. Skipped unless onnxruntime-gpu is installed."""

import shutil

import numpy as np
import pytest
from factories import make_inputs, make_model, reference_scores

from growboost.export import export_onnx, graph_bytes
from growboost.serve import Predictor
from growboost.serve.scoring.runner import GPU_START_ROWS
from growboost.serve.scoring.session import cuda_is_installed

pytestmark = pytest.mark.skipif(
    not (cuda_is_installed() and shutil.which("nvidia-smi")), reason="needs onnxruntime-gpu and a GPU"
)

# Wide enough that TF32, were it on, would be used and would show.
SIZE = {"n_learners": 4, "d_hidden": 64, "n_knots": 50, "width": 4}
CASES = {
    "numbers": {"n_numeric": 28, "n_categorical": 0},
    "text and dates": {"task": "binary", "n_dates": 1},
    "classes": {"task": "multiclass", "classes": (10, 2, -1), "link": "one_vs_rest"},
    "quantiles": {"quantiles": (0.1, 0.5, 0.9)},
    "bag": {"members": ("grownet", "grownet"), "link": "softplus"},
    "blend": {"task": "binary", "classes": (False, True), "members": ("grownet", "rgf")},
}


@pytest.mark.parametrize("case", CASES)
def test_cuda_matches_the_reference(case):
    model = make_model(size=SIZE, **CASES[case])
    predictor = Predictor(graph_bytes(model), device="cuda")
    assert predictor.uses_gpu
    for n_rows in (0, 1, 2, 1031):
        inputs = make_inputs(model.schema, n_rows, seed=n_rows, odd=0.1)
        scores = predictor.scores(*inputs)
        np.testing.assert_allclose(scores, reference_scores(model, *inputs), rtol=1e-5, atol=2e-5)
        if model.schema.classes:
            labels = predictor.run(*inputs)["prediction"][:, 0].tolist()
            assert labels == [model.schema.classes[index] for index in scores.argmax(axis=1)]


def test_auto_moves_large_batches_to_the_gpu_in_several_threads(tmp_path):
    model = make_model("binary", size=SIZE)
    export_onnx(model, tmp_path / "model.onnx", inputs="named", threshold=0.3)
    predictor = Predictor(tmp_path / "model.onnx", threads=4)
    numeric, categorical = make_inputs(model.schema, GPU_START_ROWS + 1, odd=0.1)
    predictor.run(numeric[:100], categorical[:100])
    assert not predictor.uses_gpu
    outputs = predictor.run(numeric, categorical)
    assert (predictor.uses_gpu, predictor.gpu_failure) == (True, None)
    expected = reference_scores(model, numeric[::50], categorical[::50])
    np.testing.assert_allclose(outputs["probabilities"][::50], expected, atol=1e-5)
    np.testing.assert_array_equal(
        outputs["prediction"][:, 0] == "yes", outputs["probabilities"][:, 1].astype(float) >= 0.3
    )
