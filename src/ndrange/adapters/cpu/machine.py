"""What this process may use of the machine."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator


def thread_count() -> int:
    """`NDRANGE_NUM_THREADS`, else the processors that the affinity mask and the container's quota allow."""
    if chosen := os.environ.get("NDRANGE_NUM_THREADS"):
        if not chosen.isdecimal() or not 1 <= int(chosen) <= 4096:
            raise ValueError(f"NDRANGE_NUM_THREADS must be a whole number from 1 to 4096, not {chosen!r}")
        return int(chosen)
    processors = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([processors, *processor_quotas(_read("/proc/self/cgroup"), "/sys/fs/cgroup")])


def processor_quotas(memberships: str, root: str) -> Iterator[int]:
    """The quota, in whole processors, of each control group that the process is in, and of the groups above."""
    for membership in memberships.splitlines():
        _, controllers, path = membership.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        files = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
        parts = [part for part in path.split("/") if part]
        for depth in range(len(parts) + 1):
            words = " ".join(_read(os.path.join(root, controllers, *parts[:depth], file)) for file in files).split()
            if len(words) == 2 and words[0].isdecimal():
                yield math.ceil(int(words[0]) / int(words[1]))


def memory_bytes() -> int:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def available_bytes() -> int | None:
    kibibytes = _field("/proc/meminfo", "MemAvailable").removesuffix(" kB")
    return int(kibibytes) << 10 if kibibytes else None


def model_name() -> str:
    return _field("/proc/cpuinfo", "model name") or os.uname().machine


def vendor_name() -> str:
    return _field("/proc/cpuinfo", "vendor_id")


def _field(path: str, name: str) -> str:
    return next((line.partition(":")[2].strip() for line in _read(path).splitlines() if line.startswith(name)), "")


def _read(path: str) -> str:
    """The start of a file of the system's; empty where there is none."""
    try:
        with open(path, "rb", buffering=0) as file:
            return os.fsdecode(file.read(4096))
    except OSError:
        return ""
