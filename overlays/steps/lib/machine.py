"""The cores and the memory that a step may use.

Every compile depends on this file, so the rules for sharing memory are not here: they are in
nixgen/nix/jobs.py, where changing them recompiles nothing. Their result arrives in NIX_BUILD_CORES,
the only value that Nix passes to a build without hashing it.
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path

EXACT_JOBS = 1_000_000
"""`--cores EXACT_JOBS + n` means that n jobs are known to fit in the memory.

A plain number cannot mean that, as Nix's default is the number of cores, whatever the memory.
"""

# For a plain `nix build`: what one job of the largest known compiles, such as flash-attn, needs.
_WORST_CASE_GIB_PER_JOB = 5


def cores() -> int:
    return _cores_from_nix() % EXACT_JOBS or len(os.sched_getaffinity(0))


def compile_jobs() -> int:
    if _cores_from_nix() > EXACT_JOBS:
        return cores()
    return max(1, min(cores(), int(usable_gib() / _WORST_CASE_GIB_PER_JOB)))


def usable_gib() -> float:
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min([physical, *cgroup_memory_limits(Path("/"))]) / 2**30


def cgroup_memory_limits(root: Path) -> Iterator[int]:
    """A container's or a Slurm job's limit may be on this process's cgroup or on any above it."""
    listing = root / "proc/self/cgroup"
    groups = listing.read_text() if listing.exists() else ""
    for controllers, mount, file in (
        ("", "sys/fs/cgroup", "memory.max"),  # cgroup v2
        (r"[^:]*\bmemory\b[^:]*", "sys/fs/cgroup/memory", "memory.limit_in_bytes"),  # cgroup v1
    ):
        own = re.search(rf"^\d+:{controllers}:/(.*)", groups, re.MULTILINE)
        group = Path(own[1] if own else "")
        for limit in (root / mount / folder / file for folder in (group, *group.parents)):
            if os.access(limit, os.R_OK) and (text := limit.read_text().strip()).isdigit():
                yield int(text)


def _cores_from_nix() -> int:
    return int(os.environ.get("NIX_BUILD_CORES") or 0)
