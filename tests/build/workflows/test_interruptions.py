"""`lock` killed, interrupted, out of disk, or beside another: the project is old, new or mended."""

import itertools
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

# So that no fork has to import them.
import nixgen.flake.render
import nixgen.flake.seed
import nixgen.resolve.project  # noqa: F401
from support.faults import lock_in_a_fork
from support.interruptions import MANIFEST, USERS, contents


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
        for free in (0, 4, 12):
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
