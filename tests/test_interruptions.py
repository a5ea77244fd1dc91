"""`lock` killed, interrupted, out of disk, or beside another: the project is old, new or mended."""

import itertools
import os
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

# So that no fork has to import them.
import nixgen.emit.overlays
import nixgen.emit.seed
import pytest

import nixgen.resolve.project  # noqa: F401
from support.faults import lock_in_a_fork
from support.projects import Project

MANIFEST = 'name = "a"\nimage.builder = "direct"\nimage.files."/src" = "."\n'
USERS = {"train.py": "mine", "nix/mine.nix": "{ }", ".notes.1.tmp": "mine too"}


def contents(project):
    return {path.relative_to(project.root): file[0] for path, file in project.snapshot().items()}


@pytest.fixture(scope="module")
def changed(module_project):
    """Locked, and then changed in a way that needs no network."""
    module_project.write(MANIFEST, USERS).nixgen("lock")
    return module_project.edit('name = "a"', 'name = "b"')


@pytest.fixture(scope="module")
def new(changed, tmp_path_factory):
    project = changed.copy_to(tmp_path_factory.mktemp("new"))
    project.nixgen("lock")
    return contents(project)


@pytest.mark.parametrize(
    ("with_signal", "status", "is_first", "stride"),
    [
        (signal.SIGKILL, -9, False, 1),
        (signal.SIGINT, 130, False, 3),
        (signal.SIGKILL, -9, True, 23),
    ],
)
def test_after_a_stop_at_any_change_the_next_lock_mends_all(
    changed, new, tmp_path, with_signal, status, is_first, stride
):
    for point in itertools.count(1, stride):
        project = changed.copy_to(tmp_path / str(point))
        if is_first:
            shutil.rmtree(project.root / "nix")
            project.write(files=USERS)
        if (ending := lock_in_a_fork(project.root, point, with_signal)) == 0:
            break
        assert ending == status
        assert lock_in_a_fork(project.root) == 0
        assert contents(project) == new, point
    assert point > 10


def test_a_full_disk_changes_nothing(changed, new, project):
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", project.root], check=True)
    try:
        old, filler = contents(changed.copy_to(project.root)), project.root / "filler"
        for free in (0, 8, 32):
            filler.write_bytes(bytes(shutil.disk_usage(project.root).free - 1024 * free))
            errors = project.nixgen("lock", status=1).stderr
            assert "No space left on device\n  Free some space" in errors
            assert f"error: {project.root}/" in errors
            filler.unlink()
            assert contents(project) == old
        project.nixgen("lock")
        assert contents(project) == new
    finally:
        subprocess.run(["umount", project.root], check=True)


def test_several_at_once_give_what_one_gives(changed, new, project):
    changed.copy_to(project.root)
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda _: project.nixgen("lock"), range(3)))
    assert contents(project) == new


RESOLVED = f'{MANIFEST}exclude-newer = "2026-12-01"\npython.packages = ["six"]\n'


@pytest.fixture(scope="module")
def resolved(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("resolved")).write(RESOLVED, USERS)
    project.nixgen("lock")
    return project.lock


@pytest.mark.heavy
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


@pytest.mark.heavy
def test_projects_that_share_an_empty_cache_lock_at_once(resolved, tmp_path):
    projects = [Project(tmp_path / name).write(RESOLVED, USERS) for name in "abc"]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda one: one.nixgen("lock", XDG_CACHE_HOME=tmp_path / "cache"), projects))
    assert [project.lock for project in projects] == [resolved] * 3


@pytest.mark.heavy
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
