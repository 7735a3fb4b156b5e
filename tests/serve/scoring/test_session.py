"""Counting cores, and choosing a device. A stand-in for onnxruntime-gpu plays each way in which CUDA fails."""

import math
from importlib import metadata

import numpy as np
import onnxruntime
import pytest
from factories import make_frame, make_inputs, make_model, reference_scores

from growboost.export import graph_bytes
from growboost.models import InputError, container
from growboost.serve import Predictor
from growboost.serve.scoring import runner
from growboost.serve.scoring.session import CPU, CUDA


@pytest.mark.parametrize(("mask", "quota", "cores"), [(1, math.inf, 1), (64, 2.5, 2), (64, 0.25, 1), (3, 8, 3)])
def test_threads_follow_the_mask_and_the_quota(monkeypatch, mask, quota, cores):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: set(range(mask)), raising=False)
    monkeypatch.setattr(container, "cpu_quota", lambda: quota)
    assert Predictor(graph_bytes(make_model())).threads == cores


class Gpu:
    """`fault` is None, "libraries", "driver", "memory", "numbers" or "nan". `rows` lists the GPU's batches."""

    def __init__(self):
        self.fault, self.rows, self.options = None, [], []

    def preload_dlls(self):
        if self.fault == "libraries":
            print("Failed to load libcublas.so.13: cannot open shared object file")


@pytest.fixture
def gpu(monkeypatch):
    gpu = Gpu()

    class Session(onnxruntime.InferenceSession):
        def __init__(self, content, options, providers, **arguments):
            self.on_gpu = providers != [CPU] and gpu.fault != "libraries"
            if self.on_gpu and gpu.fault == "driver":
                raise RuntimeError(
                    "cuda_call.cc:129 T CudaCall(...)\nCUDA failure 100: no CUDA-capable device ; GPU=-1"
                )
            gpu.options += [providers[0][1]] if self.on_gpu else []
            super().__init__(content, options, [CPU], **arguments)

        def get_providers(self):
            return [CUDA, CPU] if self.on_gpu else [CPU]

        def run(self, names, feed):
            if self.on_gpu and gpu.fault == "memory":
                raise RuntimeError("bfc_arena.cc:359 Failed to allocate memory for requested buffer")
            gpu.rows += [len(feed["numeric"])] if self.on_gpu else []
            error = {"numbers": 0.02, "nan": np.nan}.get(gpu.fault, 1e-6) if self.on_gpu else 0
            return [scores + error for scores in super().run(names, feed)]

    monkeypatch.setattr(onnxruntime, "InferenceSession", Session)
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [CUDA, CPU])
    monkeypatch.setattr(onnxruntime, "preload_dlls", gpu.preload_dlls)
    monkeypatch.setattr(runner, "GPU_BATCH_ROWS", 100)
    monkeypatch.setattr(runner, "GPU_START_ROWS", 1000)
    return gpu


CAUSES = {"libraries": "libcublas.so.13", "driver": "(CUDA failure 100: no CUDA-capable device)", "memory": "allocate"}
CAUSES |= {"numbers": "where the CPU has", "nan": "scores a row as nan"}


def test_auto_starts_the_gpu_once_large_batches_pay_for_it(gpu):
    model = make_model()
    predictor = Predictor(graph_bytes(model))
    for n_rows in (99,) * 20 + (600, 500, 1, 100):
        predictor.scores(*make_inputs(model.schema, n_rows))
    assert (gpu.rows, gpu.options, predictor.uses_gpu) == (
        [runner.GPU_CHECKED_ROWS, 500, 100],
        [{"use_tf32": "0"}],
        True,
    )


def test_auto_leaves_a_forest_on_the_cpu_and_cuda_takes_every_row(gpu):
    model = make_model(members=("rgf",))
    Predictor(graph_bytes(model)).scores(*make_inputs(model.schema, 2000))
    assert gpu.options == []
    Predictor(graph_bytes(model), device="cuda").scores(*make_inputs(model.schema, 1))
    assert gpu.rows == [1, 1]


def test_single_rows_are_compared_with_the_cpu_until_enough_have_agreed(gpu, monkeypatch):
    monkeypatch.setattr(runner, "GPU_CHECKED_ROWS", 3)
    model = make_model()
    predictor, row = Predictor(graph_bytes(model), device="cuda"), make_inputs(model.schema, 1)
    predictor.scores(*row)
    gpu.fault = "numbers"
    for _ in range(2):
        with pytest.raises(InputError, match="where the CPU has"):
            predictor.scores(*row)
    gpu.fault, gpu.rows = None, []
    for _ in range(4):
        predictor.scores(*row)
    assert len(gpu.rows) == 4 + 2


@pytest.mark.parametrize("fault", CAUSES)
def test_cuda_fails_with_the_cause(gpu, fault, capsys):
    model, gpu.fault = make_model(), fault
    with pytest.raises(InputError) as failure:
        Predictor(graph_bytes(model), device="cuda").scores(*make_inputs(model.schema, 1))
    assert CAUSES[fault] in str(failure.value)
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize("fault", CAUSES)
def test_auto_goes_on_without_the_gpu_and_says_why(gpu, fault, cli, tmp_path):
    model, gpu.fault = make_model(), fault
    (tmp_path / "model.onnx").write_bytes(graph_bytes(model))
    make_frame(model.schema, 1500).write_parquet(tmp_path / "new.parquet")
    outcome = cli("predict", tmp_path / "model.onnx", tmp_path / "new.parquet")
    assert CAUSES[fault] in outcome.err
    assert "on the CPU" in outcome.err
    expected = reference_scores(model, *make_inputs(model.schema, 1500))[:, 0]
    np.testing.assert_allclose(np.array(outcome.out.split()[1:], float), expected, atol=1e-5)


@pytest.mark.parametrize(("installed", "cure"), [([], "no CUDA support"), (["onnxruntime-gpu"], "uninstall both")])
def test_cuda_without_its_package_names_the_cure(monkeypatch, installed, cure):
    content = graph_bytes(make_model())
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [CPU])
    monkeypatch.setattr(metadata, "distributions", lambda name: installed)
    with pytest.raises(InputError, match=cure):
        Predictor(content, device="cuda")
