"""The cores and memory available to this process, within a container's limits."""

import math
import os
from functools import cache
from pathlib import Path

from pcqa.core.errors import UsageError


def get_thread_count() -> int:
    """Return `PCQA_THREADS`, or the number of cores that this process may use."""
    if requested := os.environ.get("PCQA_THREADS"):
        if not requested.isdecimal():
            raise UsageError(f"PCQA_THREADS is {requested!r}; expected a non-negative integer")
        return max(1, int(requested))
    core_count, quota = os.process_cpu_count() or 1, _read_cgroup_limit("cpu.max")
    return min(core_count, math.ceil(quota[0] / quota[1])) if quota else core_count


def get_memory_limit() -> float:
    """Return the limit in bytes, or infinity if the system reports none."""
    limits = [math.inf, *_read_cgroup_limit("memory.max"), *_read_cgroup_limit("memory/memory.limit_in_bytes")]
    if hasattr(os, "sysconf"):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    return min(limits)


@cache
def _read_cgroup_limit(name: str) -> list[int]:
    try:
        return [int(word) for word in Path("/sys/fs/cgroup", name).read_text().split()]
    except OSError, ValueError:  # the file is missing, or says "max"
        return []
