"""The ways to train, from the quickest to the surest, and the device and kernels of each."""

import atexit
import importlib
import os
import shutil
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from types import ModuleType
from weakref import WeakKeyDictionary

import torch

from growboost.models import InputError, Network
from growboost.models.hardware import nvidia_gpus
from growboost.train.core.run import Listener
from growboost.train.grownet.backend import distributed

# A thread's stream on each device. cuBLAS keeps a workspace for each stream, so a new one for each fit would leak.
_thread = threading.local()


@dataclass(frozen=True)
class Rung:
    """One way to train. `kernels` names a module of that package, and `replays` means that steps are CUDA graphs."""

    name: str
    kernels: str
    replays: bool = False

    @property
    def on_gpu(self) -> bool:
        return self.kernels != "cpu"

    @property
    def is_fused(self) -> bool:
        return self.kernels == "cuda"


GPU_RUNGS = (
    Rung("fused kernels in a CUDA graph", "cuda", replays=True),
    Rung("eager fused kernels", "cuda"),
    Rung("plain PyTorch in a CUDA graph", "plain", replays=True),
    Rung("eager plain PyTorch", "plain"),
)
CPU_RUNG = Rung("the CPU's kernels", "cpu")
HOST = torch.device("cpu")

# The GPU on which this process trained each network, where training also scores held-out rows with it.
TRAINED_ON: WeakKeyDictionary[Network, torch.device] = WeakKeyDictionary()


@dataclass(frozen=True)
class Backend:
    """A rung on a device. `max_width` is the most units that the fused chain serves in every process."""

    rung: Rung = CPU_RUNG
    device: torch.device = HOST
    max_width: int = 0

    @property
    def kernels(self) -> ModuleType:
        return importlib.import_module(f"growboost.train.grownet.kernels.{self.rung.kernels}")

    def describe(self) -> str:
        if self.rung.on_gpu:
            return f"the GPU ({torch.cuda.get_device_name(self.device)}) with {self.rung.name}"
        n_threads = torch.get_num_threads()
        return f"the CPU ({n_threads} thread{'s' * (n_threads > 1)})"


def has_gpu() -> bool:
    """Whether the machine has a GPU, usable or not."""
    return torch.cuda.is_available() or bool(nvidia_gpus())


def open_gpu() -> torch.device:
    """Start this process's GPU, or raise with the cause. It may be full, or too old or new for PyTorch's build."""
    if not torch.backends.cuda.is_built():
        raise RuntimeError("this PyTorch is a build for the CPU alone")
    if distributed.n_processes() > 1:
        torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", "0")))
    torch.ones(1, device="cuda").item()
    find_room_for_triton()
    return torch.device("cuda", torch.cuda.current_device())


def find_room_for_triton() -> None:
    """Triton compiles into the home folder, and fails where that cannot be written to, as in many containers."""
    is_chosen = os.environ.keys() & {"TRITON_CACHE_DIR", "TRITON_HOME"}
    if not is_chosen and not os.access(os.path.expanduser("~"), os.W_OK):
        os.environ["TRITON_CACHE_DIR"] = folder = tempfile.mkdtemp(prefix="growboost-")
        atexit.register(shutil.rmtree, folder, ignore_errors=True)


@contextmanager
def on_gpu(device: torch.device) -> Iterator[None]:
    """Turn autograd off, allow TF32, and work on a stream that can be captured."""
    streams = vars(_thread).setdefault("streams", {})
    if device not in streams:
        streams[device] = torch.cuda.Stream(device)
    matmul = torch.backends.cuda.matmul
    precision, matmul.fp32_precision = matmul.fp32_precision, "tf32"
    try:
        with torch.no_grad(), torch.cuda.stream(streams[device]):
            yield
    finally:
        matmul.fp32_precision = precision


@contextmanager
def training_on(backend: Backend, listener: Listener) -> Iterator[None]:
    """Turn autograd off, and explain a wait for the compiler or a lack of memory."""
    if not backend.rung.on_gpu:
        from growboost.train.runtime.compiling import COMPILING, on_first_compile  # A GPU has no need of numba.

        with torch.no_grad(), on_first_compile(lambda: listener.warn(COMPILING)):
            yield
        return
    try:
        with on_gpu(backend.device):
            yield
    except torch.OutOfMemoryError as error:
        raise InputError(
            "The GPU ran out of memory; lower batch_size, or else n_bags, d_hidden or n_stages."
        ) from error
