"""How many cores and how much memory this process may use, in a container too."""

import math
import os
from functools import cache
from pathlib import Path

ROOT = Path("/")


def available_cores() -> int:
    """Those that this process may run on, or its container's quota where that is less."""
    cores = os.process_cpu_count() or 1
    quotas = _cgroup_limits("", "cpu.max")
    quotas += _cgroup_limits("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")
    return min([cores, *(math.ceil(quota / period) for quota, period in quotas)])


def available_memory() -> int:
    """The machine's memory, or the container's where that is less."""
    import psutil

    limits = _cgroup_limits("", "memory.max") + _cgroup_limits("memory", "memory.limit_in_bytes")
    return min([psutil.virtual_memory().total, *(limit for (limit,) in limits)])


@cache
def _cgroup_limits(controller: str, *files: str) -> tuple[tuple[int, ...], ...]:
    """The numbers in these files, for our control group and each one above it that sets a limit.

    Version 1 of Linux's control groups has a folder for each controller. Version 2 names none.
    """
    limits = []
    for line in _text(ROOT / "proc/self/cgroup").splitlines():
        _, controllers, group = line.split(":", 2)
        if controller not in controllers.split(","):
            continue
        own = Path(group.lstrip("/"))
        for level in (own, *own.parents):
            folder = ROOT / "sys/fs/cgroup" / controller / level
            words = " ".join(_text(folder / name) for name in files).split()
            if words and all(word.isdigit() for word in words):  # "max" and -1 mean no limit
                limits.append(tuple(map(int, words)))
    return tuple(limits)


def _text(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""
