"""How much memory this process may still take, and arrays that move to disk when it is not enough."""

import math
import os
import sys
import tempfile
from collections.abc import Iterator

import numpy as np
import numpy.typing as npt
import psutil

from growboost.models import InputError
from growboost.models.container import memory_room

ALWAYS_IN_MEMORY_BYTES = 1 << 24


def allocate(shape: tuple[int, ...], dtype: npt.DTypeLike) -> np.ndarray:
    """Return an uninitialised array: in memory if it takes at most half of what is free, else an `np.memmap`."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size <= ALWAYS_IN_MEMORY_BYTES or size <= free_bytes() // 2:
        return np.empty(shape, dtype)
    # /tmp is often held in memory, and /var/tmp is not.
    folder = os.environ.get("TMPDIR") or ("/var/tmp" if os.access("/var/tmp", os.W_OK) else tempfile.gettempdir())
    try:
        with tempfile.TemporaryFile(dir=folder) as file:
            if sys.platform == "linux":
                os.posix_fallocate(file.fileno(), 0, size)  # Else a full disk kills the process at a later write.
            return np.memmap(file, dtype, "w+", shape=shape)
    except OSError as error:
        raise InputError(
            f"The encoded table ({size / 1e9:.2f} GB) fits neither in memory nor in a file in {folder} "
            f"({error.strerror}); set TMPDIR to a folder with more room, or lift any `ulimit -v`."
        ) from error


def free_bytes() -> int:
    """The least that the machine, the container and the process's own limits leave to this process."""
    shared = min([psutil.virtual_memory().available, *memory_room()])
    return min([shared // int(os.environ.get("LOCAL_WORLD_SIZE", "1")), *_rlimit_room()])


def _rlimit_room() -> Iterator[int]:
    if sys.platform == "linux":
        process = psutil.Process()
        used = process.memory_info()
        for resource, taken in ((psutil.RLIMIT_DATA, used.data), (psutil.RLIMIT_AS, used.vms)):
            limit, _ = process.rlimit(resource)
            if limit != psutil.RLIM_INFINITY:
                yield limit - taken
