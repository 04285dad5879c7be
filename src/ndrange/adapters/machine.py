"""What this process may use of the machine."""

from __future__ import annotations

import functools
import math
import os
import re
from collections.abc import Iterator

MEMBERSHIPS, GROUPS = "/proc/self/cgroup", "/sys/fs/cgroup"
MOST_THREADS = 4096
_LONGEST_READ = 16 << 10  # the list of a large machine's processors is slow to make


def thread_count() -> int:
    """`NDRANGE_NUM_THREADS`, else the processors that the affinity mask and the container's quota allow."""
    if chosen := os.environ.get("NDRANGE_NUM_THREADS"):
        if not re.fullmatch("[0-9]{1,9}", chosen) or not 1 <= int(chosen) <= MOST_THREADS:
            raise ValueError(f"NDRANGE_NUM_THREADS must be a whole number from 1 to {MOST_THREADS}, not {chosen!r}")
        return int(chosen)
    processors = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quotas = _settings("cpu", ("cpu.cfs_quota_us", "cpu.cfs_period_us"), ("cpu.max",))
    return min([processors, *(math.ceil(quota / period) for _, (quota, period) in quotas)])


@functools.cache
def memory_bytes() -> int:
    """The machine's, or less in a container, where the system ends a process that touches more."""
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min([physical, *(limit for _, (limit,) in _memory_limits())])


def available_bytes() -> int | None:
    if not (kibibytes := _field("/proc/meminfo", "MemAvailable:").removesuffix(" kB")):
        return None
    # A group's usage would count cached files too, which the system drops when it needs the room.
    rooms = [
        limit - int(_field(os.path.join(folder, "memory.stat"), "anon ", "total_rss ") or 0)
        for folder, (limit,) in _memory_limits()
    ]
    return max(min([int(kibibytes) << 10, *rooms]), 0)


def _memory_limits() -> Iterator[tuple[str, list[int]]]:
    return _settings("memory", ("memory.limit_in_bytes",), ("memory.max",))


def _settings(
    controller: str, version_1: tuple[str, ...], version_2: tuple[str, ...]
) -> Iterator[tuple[str, list[int]]]:
    """The folder of each control group that holds the process and sets a limit, and the numbers in these files."""
    for membership in _read(MEMBERSHIPS).splitlines():
        controllers, _, path = membership.partition(":")[2].partition(":")
        if controllers and controller not in controllers.split(","):
            continue
        mount, files = (os.path.join(GROUPS, controller), version_1) if controllers else (GROUPS, version_2)
        parts = [part for part in path.split("/") if part]
        # A container may see its own group at the top, and none of the path.
        for folder in (os.path.join(mount, *parts[:depth]) for depth in range(len(parts) + 1)):
            texts = [_read(os.path.join(folder, file)) for file in files]
            if all(texts) and all(map(str.isdecimal, words := " ".join(texts).split())):
                yield folder, list(map(int, words))


def model_name() -> str:
    return _field("/proc/cpuinfo", "model name") or os.uname().machine


def vendor_name() -> str:
    return _field("/proc/cpuinfo", "vendor_id")


def _field(path: str, *names: str) -> str:
    """The rest of the first line that starts with one of the names."""
    match = re.search(rf"^(?:{'|'.join(names)})[\t :]*(.*)", _read(path), re.MULTILINE)
    return match[1].strip() if match else ""


def _read(path: str) -> str:
    """The start of a file of the system's; empty where there is none."""
    try:
        with open(path, "rb", buffering=0) as file:
            return os.fsdecode(file.read(_LONGEST_READ))
    except OSError:
        return ""
