"""Choosing the device and its kernels, and replaying a step there."""

import importlib.util
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import ModuleType

import torch

from growboost.models import InputError
from growboost.train.grownet.kernels import plain
from growboost.train.run import Listener

_COMPILING = "Compiling GrowNet's loops, which takes about 15 s and happens once on each machine."

# A thread's capture stream and latest graph on each device. Using a new stream or memory pool for each graph would leak
# GPU memory, and a pool lives only as long as some graph that uses it.
_thread = threading.local()


def pick_device(name: str) -> torch.device:
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    if not torch.cuda.is_available():
        cause = "PyTorch finds no GPU" if torch.version.cuda else "this PyTorch is a build for the CPU alone"
        raise InputError(f"Cannot train on cuda: {cause}; use the device cpu, or a GPU with a CUDA build of PyTorch.")
    return torch.device("cuda", torch.cuda.current_device())


def describe(device: torch.device) -> str:
    if device.type == "cuda":
        return f"the GPU ({torch.cuda.get_device_name(device)})"
    n_threads = torch.get_num_threads()
    return f"the CPU ({n_threads} thread{'s' * (n_threads > 1)})"


def kernels_for(device: torch.device) -> ModuleType:
    if device.type == "cpu":
        return importlib.import_module("growboost.train.grownet.kernels.cpu")
    # PyTorch brings Triton on Linux only.
    has_triton = importlib.util.find_spec("triton") is not None
    return importlib.import_module("growboost.train.grownet.kernels.cuda") if has_triton else plain


@contextmanager
def training_on(device: torch.device, listener: Listener) -> Iterator[None]:
    """Turn autograd off. On a GPU also allow TF32, work on the capture stream, and explain a lack of memory."""
    if device.type == "cpu":
        from growboost.train.compiling import on_first_compile  # A GPU has no need of numba.

        with torch.no_grad(), on_first_compile(lambda: listener.warn(_COMPILING)):
            yield
        return
    streams = vars(_thread).setdefault("streams", {})
    if device not in streams:
        streams[device] = torch.cuda.Stream(device)
    precision = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("high")
    try:
        with torch.no_grad(), torch.cuda.stream(streams[device]):
            yield
    except torch.OutOfMemoryError as error:
        raise InputError(
            "The GPU ran out of memory; lower batch_size, or else n_bags, d_hidden or n_stages."
        ) from error
    finally:
        torch.set_float32_matmul_precision(precision)


def repeated(step: Callable[[], None], device: torch.device) -> Callable[[], None]:
    """Return a function that runs `step`. On a GPU its first call also records a CUDA graph, which the rest replay."""
    if device.type == "cpu":
        return step
    graph: torch.cuda.CUDAGraph | None = None

    def run() -> None:
        nonlocal graph
        if graph is not None:
            graph.replay()
            return
        step()  # This compiles the kernels and wakes cuBLAS, neither of which can be recorded.
        latest = vars(_thread).setdefault("graphs", {})
        graph = torch.cuda.CUDAGraph()
        graph.capture_begin(latest[device].pool() if device in latest else None, capture_error_mode="thread_local")
        try:
            step()
        finally:
            graph.capture_end()
        latest[device] = graph

    return run
