"""Choosing the device and its kernels, and replaying a step there."""

import importlib
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

import torch

from growboost.models import InputError
from growboost.train.core.run import Listener
from growboost.train.grownet.kernels import BLOCK, plain

_COMPILING = "Compiling GrowNet's loops, which takes about 15 s and happens once on each machine."

# A thread's capture stream on each device, and the graph that keeps its memory pool alive. Using a new stream or pool
# for each graph would leak GPU memory.
_thread = threading.local()


def pick_device(name: str) -> torch.device:
    fault = "" if name == "cpu" else _gpu_fault()
    if fault and name == "cuda":
        raise InputError(f"Cannot train on cuda: {fault}; use the device cpu, or a GPU with a CUDA build of PyTorch.")
    return torch.device("cpu") if fault or name == "cpu" else torch.device("cuda", torch.cuda.current_device())


def describe(device: torch.device) -> str:
    if device.type == "cuda":
        return f"the GPU ({torch.cuda.get_device_name(device)})"
    n_threads = torch.get_num_threads()
    return f"the CPU ({n_threads} thread{'s' * (n_threads > 1)})"


def kernels_for(device: torch.device, listener: Listener) -> ModuleType:
    if device.type == "cpu":
        return importlib.import_module("growboost.train.grownet.kernels.cpu")
    try:
        kernels = importlib.import_module("growboost.train.grownet.kernels.cuda")
        parts = torch.zeros(5, BLOCK, device=device)
        kernels.update(*parts, parts.new_zeros(1, 2), parts.new_zeros(1), 1.0)
    except Exception as error:  # Triton has no one error for a missing compiler, header or driver library.
        listener.warn(
            f"Training is slower without Triton, which needs Linux, a C compiler and Python's headers: {_gist(error)}."
        )
        return plain
    return kernels


@contextmanager
def training_on(device: torch.device, listener: Listener) -> Iterator[None]:
    """Turn autograd off. On a GPU also allow TF32, work on the capture stream, and explain a lack of memory."""
    if device.type == "cpu":
        from growboost.train.runtime.compiling import on_first_compile  # A GPU has no need of numba.

        with torch.no_grad(), on_first_compile(lambda: listener.warn(_COMPILING)):
            yield
        return
    streams = vars(_thread).setdefault("streams", {})
    if device not in streams:
        streams[device] = torch.cuda.Stream(device)
    matmul = torch.backends.cuda.matmul
    precision, matmul.fp32_precision = matmul.fp32_precision, "tf32"
    try:
        with torch.no_grad(), torch.cuda.stream(streams[device]):
            yield
    except torch.OutOfMemoryError as error:
        raise InputError(
            "The GPU ran out of memory; lower batch_size, or else n_bags, d_hidden or n_stages."
        ) from error
    finally:
        matmul.fp32_precision = precision


@contextmanager
def replayed(step: Callable[[], None], device: torch.device) -> Iterator[Callable[[], None]]:
    """Yield a function that runs `step`. Its first call also records a CUDA graph, which the rest replay.

    Dropping any graph frees the cuBLAS workspace that the others on its stream point to, and NCCL cannot shut down
    while a graph holds its kernels. So a graph ends with this block, and not whenever it is collected.
    """
    pools = vars(_thread).setdefault("pools", {})
    if device not in pools:
        pools[device] = _record(torch.zeros(1, device=device).zero_, None)
    graph: torch.cuda.CUDAGraph | None = None

    def run() -> None:
        nonlocal graph
        if graph is None:
            step()  # This compiles the kernels and wakes cuBLAS, neither of which can be recorded.
            graph = _record(step, pools[device].pool())
        else:
            graph.replay()

    try:
        yield run
    finally:
        if graph is not None:
            graph.reset()


def _record(step: Callable[[], object], pool: Any) -> torch.cuda.CUDAGraph:
    graph = torch.cuda.CUDAGraph()
    graph.capture_begin(pool, capture_error_mode="thread_local")
    try:
        step()
    except BaseException:
        graph.capture_end()
        graph.reset()
        raise
    graph.capture_end()
    return graph


def _gpu_fault() -> str:
    """Return why there is no GPU to train on, if so. One that PyTorch finds may be full, or too old for its build."""
    if not torch.cuda.is_available():
        return "PyTorch finds no GPU" if torch.version.cuda else "this PyTorch is a build for the CPU alone"
    try:
        torch.ones(1, device="cuda").item()
    except RuntimeError as error:
        return _gist(error)
    return ""


def _gist(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".")
