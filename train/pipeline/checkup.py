"""Whether each way of training on a GPU works here, and the cure for each that does not."""

import os
import shutil
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path

import torch

from growboost.models.checks import Check
from growboost.train.core.example import N_ROWS, tiny_problem
from growboost.train.grownet.backend.device import Rung, has_gpu
from growboost.train.grownet.config.settings import GrowNetSettings
from growboost.train.grownet.loop.blueprint import Blueprint
from growboost.train.grownet.loop.ladder import Fault, gpu_backends, gpu_fault, rung_fault

ON_CUDA = "PyTorch on cuda"
_FREE_MEMORY = "Stop what else holds the GPU's memory; nvidia-smi lists it."


def training_checks() -> Iterator[Check]:
    if not has_gpu():
        yield Check(ON_CUDA, "absent", "no NVIDIA GPU")
    elif not torch.backends.cuda.is_built():
        cure = "To train on the GPU, uninstall torch and install its CUDA build; on Linux that is PyPI's."
        yield Check(ON_CUDA, "absent", "this PyTorch is a build for the CPU alone", cure)
    elif fault := gpu_fault():
        cure = f"This torch is for CUDA {torch.version.cuda}: update the driver, or install a build that suits the GPU."
        yield Check(ON_CUDA, "failed", fault.cause, _FREE_MEMORY if fault.kind is torch.OutOfMemoryError else cure)
    else:
        backends = gpu_backends()
        yield Check(ON_CUDA, "ok", torch.cuda.get_device_name(backends[0].device))
        settings = GrowNetSettings(n_stages=2, d_hidden=backends[0].max_width, batch_size=N_ROWS // 4)
        blueprint = Blueprint(settings, tiny_problem())
        for backend in backends:
            fault = rung_fault(backend, blueprint)
            yield Check(backend.rung.name, "ok") if fault is None else _diagnosis(backend.rung, fault)


def _diagnosis(rung: Rung, fault: Fault) -> Check:
    if fault.kind is ImportError and rung.is_fused:
        cure = "Install torch's CUDA build again, which brings the Triton that suits it."
        return Check(rung.name, "absent", fault.cause, cure if sys.platform == "linux" else "Triton needs Linux.")
    if fault.kind is torch.OutOfMemoryError:
        cure = _FREE_MEMORY
    elif rung.is_fused and not any(map(shutil.which, (os.environ.get("CC", "gcc"), "clang"))):
        cure = "Triton needs a C compiler: install gcc, or name one in CC."
    elif rung.is_fused and not Path(sysconfig.get_path("include"), "Python.h").exists():
        cure = "Triton needs Python's headers: install them, as with `apt install python3-dev`."
    else:
        cure = "Training passes over this. Update the driver and torch, and report it as a bug if that does not help."
    return Check(rung.name, "failed", fault.cause, cure)
