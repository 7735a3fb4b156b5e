"""The machine's NVIDIA GPUs as their driver reports them, whatever PyTorch and onnxruntime were built for."""

import os
import shutil
import subprocess
from functools import cache

QUERY = ("nvidia-smi", "--query-gpu=name,memory.total,driver_version", "--format=csv,noheader")


def has_nvidia_driver() -> bool:
    """False too where the user has hidden every GPU from CUDA."""
    return shutil.which(QUERY[0]) is not None and os.environ.get("CUDA_VISIBLE_DEVICES") not in ("", "-1")


@cache
def nvidia_gpus() -> tuple[str, ...]:
    """Each GPU's name, memory and driver. A machine may have the driver's tools and no GPU."""
    if not has_nvidia_driver():
        return ()
    done = subprocess.run(QUERY, capture_output=True, text=True)
    lines = [] if done.returncode else done.stdout.splitlines()
    return tuple("{}, driver {}".format(*line.rsplit(", ", 1)) for line in lines if ", " in line)
