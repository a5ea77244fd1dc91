"""The number of jobs reaches a real compile, and is no part of its store path."""

import os
import shutil
import uuid
from pathlib import Path

import pytest

from nixgen.overlays.steps.lib.machine import usable_gib
from support.nixes import NIX_2_8, NIX_2_26
from support.projects import REPOSITORY, Project

MANIFEST = """
    name = "jobs"
    image.builder = "direct"
    [native.first]
    path = "source"
    script = 'mkdir -p $out; echo $MAX_JOBS > $out/jobs'
    [native.own]
    path = "source"
    script = 'mkdir -p $out; echo $MAX_JOBS > $out/jobs'
    env.MAX_JOBS = "77"
    [native.last]
    path = "source"
    script = 'mkdir -p $out; echo $(cat ${first}/jobs ${own}/jobs) $MAX_JOBS > $out/jobs'
    depends = ["first", "own"]
"""


@pytest.fixture(scope="module")
def with_huge_jobs(tmp_path_factory):
    """Variables that run a nixgen whose recipes all need more memory than any machine has."""
    copy = tmp_path_factory.mktemp("nixgen")
    shutil.copytree(REPOSITORY / "nixgen", copy / "nixgen")
    recipes = Project(copy / "nixgen/recipes")
    recipes.edit("gib_per_job: int = 1", "gib_per_job: int = 100000", "base.py")
    recipes.edit("if subject.torch else 1,", "if subject.torch else 200000,", "base.py")
    return {"PYTHONPATH": copy}


@pytest.fixture
def unbuilt(project):
    return project.write(MANIFEST, {"source/unique": uuid.uuid4().hex})


def jobs_seen(project, *arguments, **env):
    project.nixgen("lock", **env)
    output = project.nixgen("build", "last", *arguments, **env).stdout.strip()
    return [int(word) for word in Path(output, "jobs").read_text().split()]


def test_nixgen_build_gives_the_jobs_that_fit_and_a_tables_own_number_wins(unbuilt):
    fitting = min(len(os.sched_getaffinity(0)), int(usable_gib()))
    assert jobs_seen(unbuilt) == [fitting, 77, fitting]


def test_the_users_cores_are_a_limit(unbuilt):
    assert jobs_seen(unbuilt, "--", "--cores", "1") == [1, 77, 1]


@pytest.mark.parametrize("nix", [NIX_2_8, NIX_2_26], ids=["2.8", "2.26"])
def test_compiles_with_huge_jobs_get_one_each(unbuilt, with_huge_jobs, nix):
    assert jobs_seen(unbuilt, NIXGEN_NIX=nix.program, **with_huge_jobs) == [1, 77, 1]
    shell = ("shell", "--build", "first", "--", "bash", "-c", "echo $MAX_JOBS")
    assert unbuilt.nixgen(*shell, **with_huge_jobs).stdout == "1\n"


def test_a_plain_nix_build_keeps_to_the_memory_whatever_the_cores(unbuilt):
    unbuilt.nixgen("lock")
    unbuilt.nix_build(".#first", "--cores", "10000")
    assert int((unbuilt.root / "result/jobs").read_text()) == max(1, int(usable_gib() / 5))


def test_a_recipes_memory_is_in_no_store_path(saxpy, with_huge_jobs):
    saxpy.edit("[image]", '[native.tool]\npath = "saxpy"\nscript = "true"\n[image]')
    locks, paths = [], []
    for env in ({}, with_huge_jobs):
        (saxpy.root / "nixgen.lock").unlink()
        saxpy.nixgen("lock", **env)
        locks.append((saxpy.root / "nixgen.lock").read_text())
        paths.append([saxpy.store_path("saxpy"), saxpy.store_path("tool")])
    assert locks[0] != locks[1]
    assert paths[0] == paths[1]
