"""The image of a uv project has the packages that `uv sync --frozen` installs."""

import json
import os
from itertools import count

import pytest

from support.generated_workspaces import generate
from support.uv_projects import manifest_for, package, synced, uv, without_pip

LISTING = """
import importlib.metadata as m, json, six, forked
print(json.dumps([{d.name: d.version for d in m.distributions()}, six.WHERE, forked.WHERE]))
"""


def test_a_workspace_runs_as_uv_would_sync_it(locked, server, podman):
    for name in ("forced", "held", "trains", "tests", "documents", "lints", "mine"):
        server.add_wheel(name, "1")
    server.add_wheel("forced", "2")
    index = server.add_wheel("common", "1", requires=["forced==1", "held", "six"])
    url, _ = server.commit("forked", package(".", "forked", "held"))
    files = package("packages/six", "six", extras={"more": ["mine"]}, version="0.5")
    files |= package(
        ".",
        "app",
        *("common", "six[more]", "forked", "idna"),
        extras={"train": ["trains"], "docs": ["documents"]},
        groups={"test": ["tests"], "dev": ["lints"]},
        workspace={"members": ["packages/*"]},
        sources={"six": {"workspace": True}, "forked": {"git": url, "branch": "main"}},
        override_dependencies=["forced==2"],
        index=[{"url": index}],
    )
    locked.write(manifest_for(extras=["train"], groups=["test"], install=True), files)
    uv(locked, "lock")
    server.add_wheel("held", "2")
    server.commit("forked", {"forked.py": "WHERE = 'a later commit'"})
    before = (locked.root / "uv.lock").read_bytes()

    printed = podman.run(locked.build_image(), "python", "-c", LISTING)
    versions, member, commit = json.loads(printed)
    assert without_pip(versions) == synced(locked, "--extra=train", "--group=test")
    assert {"app", "trains", "tests", "mine"} < versions.keys()
    assert (versions["forced"], versions["held"], member, commit) == ("2", "1", "packages/six", ".")
    assert locked.lock["python"]["packages"]["idna"]["wheel"]["url"].startswith("mirror://pypi/")
    assert (locked.root / "uv.lock").read_bytes() == before
    assert not (locked.root / ".venv").exists()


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
