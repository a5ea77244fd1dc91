"""`lock` with a cache that is empty, full, shared, or left by a killed run."""

import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

# So that no fork has to import them.
import nixgen.flake.render
import nixgen.flake.seed
import nixgen.resolve.project  # noqa: F401
from support.interruptions import MANIFEST, USERS, contents
from support.projects import Project

RESOLVED = f'{MANIFEST}exclude-newer = "2026-12-01"\npython.packages = ["six"]\n'


@pytest.fixture(scope="module")
def resolved(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("resolved")).write(RESOLVED, USERS)
    project.nixgen("lock")
    return project.lock


@pytest.mark.parametrize("files", [1, 10, 100, 1000, 4000])
def test_a_lock_killed_as_it_fills_its_cache_leaves_none_that_misleads(
    resolved, project, tmp_path, files
):
    cache, before = tmp_path / "cache", contents(project.write(RESOLVED, USERS))
    env = os.environ | {"XDG_CACHE_HOME": str(cache)}
    with subprocess.Popen(
        [*project.command, "lock"], cwd=project.root, env=env, start_new_session=True
    ) as locking:
        while sum(len(names) for _, _, names in os.walk(cache)) < files:
            assert locking.poll() is None
        os.killpg(locking.pid, signal.SIGKILL)
    assert contents(project) == before
    project.nixgen("lock", XDG_CACHE_HOME=cache)
    assert project.lock == resolved


def test_projects_that_share_an_empty_cache_lock_at_once(resolved, tmp_path):
    projects = [Project(tmp_path / name).write(RESOLVED, USERS) for name in "abc"]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda one: one.nixgen("lock", XDG_CACHE_HOME=tmp_path / "cache"), projects))
    assert [project.lock for project in projects] == [resolved] * 3


@pytest.mark.parametrize("megabytes", [1, 30, 150])
def test_a_full_cache_is_named_and_serves_once_there_is_room(
    resolved, project, tmp_path, megabytes
):
    cache, before = tmp_path / "cache", contents(project.write(RESOLVED, USERS))
    cache.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={megabytes}m", "tmpfs", cache], check=True)
    try:
        errors = project.nixgen("lock", status=(1, 2), XDG_CACHE_HOME=cache).stderr
        assert "No space left" in errors
        assert contents(project) == before
        subprocess.run(["mount", "-o", "remount,size=4g", cache], check=True)
        project.nixgen("lock", XDG_CACHE_HOME=cache)
        assert project.lock == resolved
    finally:
        subprocess.run(["umount", cache], check=True)
