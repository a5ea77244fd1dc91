"""The lock of a uv project has the packages that `uv sync --frozen` installs."""

import os
from itertools import count

import pytest

from support.generated_workspaces import generate
from support.uv_projects import manifest_for, synced, uv, without_pip


@pytest.mark.parametrize("seed", range(int(os.environ.get("TEST_SEEDS", "2"))))
def test_a_generated_workspace_locks_what_uv_syncs(locked, server, tmp_path, seed):
    for attempt in count():
        generated = generate(f"{seed}-{attempt}", server)
        project = locked.copy_to(tmp_path / str(attempt))
        project.write(manifest_for(**generated.table), generated.files)
        locking = uv(project, "lock", check=False)
        if "No solution found" not in locking.stderr:
            break
    assert locking.returncode == 0, locking.stderr
    project.nixgen("lock")
    assert without_pip(project.versions) == synced(project, *generated.options)
