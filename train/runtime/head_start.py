"""Starting the GPU while the table is being read. Both take seconds, and neither needs the other."""

import importlib
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from growboost.models.hardware import has_nvidia_driver
from growboost.train.runtime.processes import JOINED

LARGE_BYTES = 1 << 21  # Smaller files are read in no time, and `auto` mostly keeps their fits on the CPU.


@contextmanager
def starting_gpu(device: str, files: Iterable[Path]) -> Iterator[None]:
    """Load PyTorch and start CUDA beside the block, which must not import torch: two threads that do can deadlock.

    Failures are dropped here, since the fit meets them again and explains them. Under torchrun, torch is loaded.
    """
    is_wanted = device == "cuda" or (device == "auto" and sum(file.stat().st_size for file in files) >= LARGE_BYTES)
    with ThreadPoolExecutor(1) as thread:
        if is_wanted and JOINED.get().size == 1 and has_nvidia_driver():
            thread.submit(_start)
        yield


def _start() -> None:
    import torch

    matrix = torch.ones(2, 2, device="cuda")
    (matrix @ matrix).cpu()  # This loads cuBLAS too.
    importlib.import_module("triton")
