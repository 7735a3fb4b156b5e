"""Limits on cores and memory, read from made-up control groups of both versions."""

import math

import pytest

from growboost.models import container


@pytest.fixture
def mount(tmp_path, monkeypatch):
    monkeypatch.setattr(container, "MOUNT", tmp_path)
    monkeypatch.setattr(container, "MEMBERSHIP", tmp_path / "membership")

    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)

    return write


@pytest.mark.parametrize(
    ("membership", "files", "quota"),
    [
        ("0::/", {"cpu.max": "150000 100000\n"}, 1.5),
        ("0::/", {"cpu.max": "max 100000\n"}, math.inf),
        ("0::/pod/app", {"pod/cpu.max": "200000 100000\n", "pod/app/cpu.max": "800000 100000\n"}, 2),
        ("0::/../outside", {}, math.inf),
        (
            "5:memory:/docker/1\n4:cpu,cpuacct:/docker/1",
            {"cpu,cpuacct/cpu.cfs_quota_us": "300000\n", "cpu,cpuacct/cpu.cfs_period_us": "100000\n"},
            3,
        ),
        ("4:cpu:/", {"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, math.inf),
    ],
)
def test_the_quota_is_the_tightest_up_to_the_root(mount, membership, files, quota):
    mount({"membership": membership, **files})
    assert container.cpu_quota() == quota


def test_memory_is_read_up_to_the_root(mount):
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
    mount(files)
    assert container.memory_room() == [600, 250]


def test_a_machine_without_control_groups_has_no_limits(mount):
    assert (container.cpu_quota(), container.memory_room()) == (math.inf, [])
