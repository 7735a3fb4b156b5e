"""Arrays move to disk under a cap on memory."""

import subprocess
import sys

import pytest

UNDER_A_CAP = """
import resource, numpy as np, psutil
from growboost.train.runtime.memory import allocate

assert type(allocate((10_000_000, 2), np.float32)) is np.ndarray
cap = psutil.Process().memory_info().data + 40_000_000
resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
array = allocate((10_000_000, 2), np.float32)
array[:] = 1
assert type(array) is np.memmap and array.sum(dtype=np.float64) == 20_000_000
"""


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces RLIMIT_DATA.")
def test_an_array_twice_the_cap_is_mapped_and_leaves_no_file(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    subprocess.run([sys.executable, "-c", UNDER_A_CAP], check=True)
    assert not list(tmp_path.iterdir())
