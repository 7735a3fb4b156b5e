"""Whether onnxruntime works on each device. It needs no model, so it serves an install that cannot make one."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnxruntime
from onnxruntime.datasets import get_example

from growboost.models.checks import Check, checked
from growboost.models.hardware import nvidia_gpus
from growboost.serve.scoring.session import CPU, cuda_is_installed, open_on_cuda, open_session

ON_CPU, ON_CUDA = "onnxruntime on cpu", "onnxruntime on cuda"


def scoring_checks() -> Iterator[Check]:
    content = Path(get_example("sigmoid.onnx")).read_bytes()
    yield checked(ON_CPU, lambda: _check_sigmoid(open_session(content, [CPU])))
    if not nvidia_gpus():
        yield Check(ON_CUDA, "absent", "no NVIDIA GPU")
    elif not cuda_is_installed():
        cure = "To score on the GPU, uninstall onnxruntime and install growboost[gpu]."
        yield Check(ON_CUDA, "absent", "this onnxruntime is a build for the CPU alone", cure)
    else:
        cure = "onnxruntime-gpu needs a driver for CUDA 13, which is 580 or later."
        yield checked(ON_CUDA, lambda: _check_sigmoid(open_on_cuda(content)), cure)


def _check_sigmoid(session: onnxruntime.InferenceSession) -> None:
    (tensor,) = session.get_inputs()
    x = np.random.default_rng(0).standard_normal(tensor.shape, np.float32)
    if not np.allclose(session.run(None, {tensor.name: x})[0], 1 / (1 + np.exp(-x)), atol=1e-4):
        raise ArithmeticError("its scores are wrong")
