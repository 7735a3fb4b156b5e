"""What a container allows this process, as its control groups (cgroup v1 or v2) have it."""

import contextlib
import math
import os
from collections.abc import Iterator
from pathlib import Path

MOUNT = Path("/sys/fs/cgroup")
MEMBERSHIP = Path("/proc/self/cgroup")

# For each version: the files of the limit and the usage, and the statistic of the page cache.
_MEMORY = {
    1: ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_cache"),
    2: ("memory.max", "memory.current", "file"),
}
_QUOTA = {1: ("cpu.cfs_quota_us", "cpu.cfs_period_us"), 2: ("cpu.max",)}


def usable_cores() -> int:
    """The cores in this process's affinity mask, or fewer where a container's quota allows fewer."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, math.floor(min(cores, cpu_quota())))


def cpu_quota() -> float:
    """The tightest limit on this process, in cores."""
    limits = [math.inf]
    for version, folder in _folders("cpu"):
        with contextlib.suppress(OSError, ValueError):  # The folder is outside the container, or its limit is "max".
            quota, period = map(int, " ".join((folder / file).read_text() for file in _QUOTA[version]).split())
            if quota > 0:
                limits.append(quota / period)
    return min(limits)


def memory_room() -> list[int]:
    """The bytes left under each limit on this process. Page cache counts as free."""
    room = []
    for version, folder in _folders("memory"):
        *files, cache = _MEMORY[version]
        with contextlib.suppress(OSError, ValueError):
            limit, usage = (int((folder / file).read_text()) for file in files)
            statistics = dict(line.split() for line in (folder / "memory.stat").read_text().splitlines())
            room.append(limit - usage + int(statistics.get(cache, 0)))
    return room


def _folders(controller: str) -> Iterator[tuple[int, Path]]:
    """Yield the version and the folder of this process's group, and of each group above it."""
    try:
        lines = MEMBERSHIP.read_text().splitlines()
    except OSError:
        return
    for line in lines:
        _, controllers, name = line.split(":", 2)  # Version 2 names no controllers.
        if not controllers or controller in controllers.split(","):
            group = Path(name.lstrip("/"))
            for part in (group, *group.parents):
                yield 1 if controllers else 2, MOUNT / controllers / part
