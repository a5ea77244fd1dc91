"""Locking requirements files that name local wheels and workspace members."""

import hashlib
import json
import os
import subprocess
import sys

from uv import find_uv_bin

from support.nixes import NIX_2_26
from support.wheels import stale_files, wheel

MANIFEST = 'name = "a"\nimage.builder = "direct"\n[python]\nrequirements = ["r.txt"]\n'
FLIT = '[build-system]\nrequires = ["flit-core"]\nbuild-backend = "flit_core.buildapi"\n'


def test_a_local_wheel_is_installed_from_its_file(project, server, tmp_path):
    index = server.add_wheel("tool", "9.0")
    server.add_wheel("needed", "1.0")
    content = wheel(server, "tool", requires=["needed"], files={"tool.py": "print('mine')"})
    name = "my wheels/tool-1.0-py3-none-any.whl"
    listed = f"--trusted-host 127.0.0.1 --extra-index-url {index}\r\n./{name}\r\n"
    project.write(MANIFEST, {name: content, "r.txt": listed.encode("utf-16")}).git("init")
    project.nixgen("lock")
    assert project.lock["python"]["packages"]["tool"]["wheel"] == {
        "url": f"project://{name}",
        "sha256": hashlib.sha256(content).hexdigest(),
        "size": len(content),
    }
    assert project.versions["needed"] == "1.0"
    assert str(tmp_path) not in (project.root / "nixgen.lock").read_text()
    assert project.run_in_env("python", "-m", "tool") == "mine"
    assert project.nixgen("run", "python", "-m", "tool").stdout == "mine\n"
    assert stale_files(project, NIX_2_26) == ""

    project.write(files={"r.txt": f"{listed}six".encode("utf-16")})
    assert stale_files(project) == "r.txt"
    changed = wheel(server, "tool", requires=["needed"], files={"tool.py": "print('new')"})
    project.write(files={name: changed, "r.txt": listed.encode("utf-16")})
    assert stale_files(project) == name
    project.nixgen("lock", "--check", status=1)
    project.nixgen("lock")
    assert hashlib.sha256(changed).hexdigest() in json.dumps(project.lock)


def test_what_uv_exports_from_a_workspace_locks_as_uv_locked_it(project, server):
    server.add_wheel("common", "9.0")
    server.add_wheel("on-windows", "1.0")
    for version in ("1.0", "2.0", "3.0"):
        index = server.add_wheel("forced", version)
    server.add_wheel("held", "1.0")
    files = {
        "pyproject.toml": f"""
            [project]
            name = "app"
            version = "1"
            description = ""
            requires-python = ">=3.11"
            dependencies = ["common", "forced<2", "on-windows; sys_platform == 'win32'"]
            [tool.uv]
            override-dependencies = ["forced==2.0"]
            index-strategy = "unsafe-first-match"
            workspace.members = ["packages/*"]
            sources.common.workspace = true
            index = [{{ url = "{index}" }}]
        """,
        "packages/common/pyproject.toml": """
            project = { name = "common", version = "1", description = "", dependencies = ["held"] }
        """,
    }
    project.write(MANIFEST + f'indexes = ["{index}"]', files)
    project.write(files={"app.py": "", "packages/common/common.py": ""})
    for name in files:
        with (project.root / name).open("a") as file:
            file.write(FLIT)
    subprocess.run(
        [find_uv_bin(), "export", "--quiet", "--python", sys.executable, "-o", "r.txt"],
        cwd=project.root,
        env=os.environ | {"UV_DEFAULT_INDEX": index},
        check=True,
        stdout=subprocess.DEVNULL,
    )
    assert "\n-e .\n" in (project.root / "r.txt").read_text()
    server.add_wheel("held", "2.0")
    project.nixgen("lock")
    versions = project.versions
    del versions["pip"]
    assert versions == {"app": "1", "common": "1", "forced": "2.0", "held": "1.0"}

    project.edit('"common", version', '"renamed", version', "packages/common/pyproject.toml")
    assert stale_files(project) == "packages/common/pyproject.toml"
