"""Arrays move to disk under a cap on memory."""

import subprocess
import sys

import pytest

from growboost.train.memory import cgroup_room

UNDER_A_CAP = """
import resource, numpy as np, psutil
from growboost.train.memory import allocate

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


def test_both_versions_of_cgroups_are_read_up_to_the_root(tmp_path):
    files = {
        "membership": "5:cpu:/job\n4:memory:/job\n0::/pod/job\n",
        "memory/job/memory.limit_in_bytes": "900",
        "memory/job/memory.usage_in_bytes": "500",
        "memory/job/memory.stat": "rss 300\ntotal_cache 200\n",
        "pod/job/memory.max": "max",
        "pod/memory.max": "1000",
        "pod/memory.current": "800",
        "pod/memory.stat": "anon 750\nfile 50\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert list(cgroup_room(tmp_path / "membership", tmp_path)) == [600, 250]
