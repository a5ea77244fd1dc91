"""The number of jobs that a compile takes from NIX_BUILD_CORES and the memory."""

import os

import pytest

from nixgen.overlays.steps.lib import machine
from nixgen.overlays.steps.lib.machine import EXACT_JOBS
from support.projects import write_files


@pytest.mark.parametrize(
    ("from_nix", "gib", "jobs"),
    [(0, 100, 20), (128, 100, 20), (64, 100, 20), (4, 100, 4), (0, 2, 1), (0, 999, 128)],
)
def test_a_plain_nix_build_leaves_each_job_five_gib(monkeypatch, from_nix, gib, jobs):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(128))
    monkeypatch.setattr(machine, "usable_gib", lambda: gib)
    monkeypatch.setenv("NIX_BUILD_CORES", str(from_nix))
    assert machine.compile_jobs() == jobs


def test_an_exact_number_is_taken_as_it_is(monkeypatch):
    monkeypatch.setenv("NIX_BUILD_CORES", str(EXACT_JOBS + 5000))
    assert (machine.compile_jobs(), machine.cores()) == (5000, 5000)


@pytest.mark.parametrize(
    ("groups", "files"),
    [
        ("0::/job/step", {"job/memory.max": "7", "job/step/memory.max": "max"}),
        ("0::/", {"memory.max": "7"}),
        ("5:cpu:/other\n4:memory:/job/step\n0::/", {"memory/job/memory.limit_in_bytes": "7"}),
    ],
    ids=["Slurm", "container", "cgroup v1"],
)
def test_a_limit_on_any_enclosing_cgroup_is_found(tmp_path, groups, files):
    write_files(tmp_path, {"proc/self/cgroup": groups})
    write_files(tmp_path / "sys/fs/cgroup", files)
    assert list(machine.cgroup_memory_limits(tmp_path)) == [7]
