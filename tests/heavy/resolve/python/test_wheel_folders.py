"""A folder of wheels as an index: what is chosen, what is stale, and what is refused."""

import hashlib

import pytest

from support.nixes import NIX_2_26
from support.projects import Project
from support.pyprojects import START
from support.wheels import LFS_POINTER, stale_files, wheel_file

TOOL = "my wheels/tool-1.0-py3-none-any.whl"
OLD_PYTHON = "cp39-cp39-manylinux_2_17_x86_64"


def url_of(project, name):
    return project.lock["python"]["packages"][name]["wheel"]["url"]


def test_only_chosen_wheels_count(locked, server, tmp_path):
    server.add_wheel("tool", "9.0")
    index = server.add_wheel("needed-one", "1.0")
    files = wheel_file(server, "my wheels", "tool", requires=["needed-one"])
    files |= wheel_file(server, "my wheels", "tool", tag=OLD_PYTHON)
    files |= wheel_file(server, "my wheels", "unused")
    locked.write(f'{START}packages = ["tool"]\nindexes = ["my wheels", "{index}"]', files)
    locked.git("init")
    locked.nixgen("lock")
    assert locked.lock["python"]["packages"]["tool"]["wheel"] == {
        "url": f"project://{TOOL}",
        "sha256": hashlib.sha256(files[TOOL]).hexdigest(),
        "size": len(files[TOOL]),
    }
    assert locked.git("ls-files", "*.whl") == TOOL
    assert locked.run_in_env("python", "-m", "tool") == "local"
    assert locked.nixgen("run", "python", "-m", "tool").stdout == "local\n"

    locked.git("commit", "-m", "lock")
    locked.git("clone", ".", tmp_path / "clone")
    clone = Project(tmp_path / "clone")
    clone.nixgen("lock", "--check")
    assert clone.store_path("default") == locked.store_path("default")
    locked.nixgen("vendor", tmp_path / "vendor")
    copy = Project(tmp_path / "vendor/project")
    assert [file.name for file in copy.root.rglob("*.whl")] == ["tool-1.0-py3-none-any.whl"]
    copy.nixgen("lock", "--check")

    newer = wheel_file(server, "my wheels", "tool", "2.0", requires=["needed-one"])
    locked.write(files=newer | wheel_file(server, "my wheels", "other")).git("add", "my wheels")
    locked.nixgen("lock", "--check")
    assert stale_files(locked) == ""

    added = "my wheels/Needed_One-0.5-py3-none-any.whl"
    locked.write(files=wheel_file(server, "my wheels", "Needed_One", "0.5")).git("add", added)
    assert f"{added} is new" in locked.nixgen("lock", "--check", status=1).stderr
    assert stale_files(locked) == stale_files(locked, NIX_2_26) == added
    locked.nixgen("lock")
    assert (url_of(locked, "needed-one"), locked.versions["tool"]) == (f"project://{added}", "1.0")

    locked.write(files=wheel_file(server, "my wheels", "tool", says="changed"))
    assert f"{TOOL} changed" in locked.nixgen("run", "true", status=1).stderr
    assert stale_files(locked) == TOOL
    locked.nixgen("lock")
    assert locked.run_in_env("python", "-m", "tool") == "changed"

    (locked.root / TOOL).unlink()
    assert "which is missing" in locked.nixgen("lock", "--check", status=1).stderr
    locked.nixgen("lock")
    assert locked.versions["tool"] == "2.0"


def test_with_no_index_only_pip_comes_from_pypi(locked, server):
    files = wheel_file(server, "wheels", "tool")
    sha256 = hashlib.sha256(*files.values()).hexdigest()
    lines = f"--no-index\n-f wheels/\ntool==1.0 --hash=sha256:{sha256}\n"
    locked.write(f'{START}requirements = ["r.txt"]', files | {"r.txt": lines}).nixgen("lock")
    assert url_of(locked, "tool") == "project://wheels/tool-1.0-py3-none-any.whl"
    assert url_of(locked, "pip").startswith("mirror://pypi/")

    report = locked.write(files={"r.txt": f"{lines}six"}).nixgen("lock", status=2).stderr
    assert "r.txt:4" in report
    assert "With --no-index" in report

    locked.write(files={"r.txt": lines} | wheel_file(server, "wheels", "pip", "1.0")).nixgen("lock")
    assert url_of(locked, "pip").startswith("project://")


def test_a_wheel_that_git_ignores_is_not_added_behind_its_back(locked, server):
    files = wheel_file(server, "my wheels", "tool") | {".gitignore": "*.whl"}
    locked.write(f'{START}packages = ["./{TOOL}"]', files).git("init")
    before = locked.snapshot()
    assert (
        f"{TOOL}: the image needs this wheel, but git ignores"
        in locked.nixgen("lock", status=2).stderr
    )
    assert locked.snapshot() == before
    locked.git("add", "--force", TOOL)
    locked.nixgen("lock")
    assert stale_files(locked) == ""


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (f'packages = ["old/tool-1.0-{OLD_PYTHON}.whl"]', "is for another Python"),
        ('packages = ["tool"]\nindexes = ["old"]', f"old/tool-1.0-{OLD_PYTHON}.whl is for another"),
        ('packages = ["tool"]\nindexes = ["lfs"]', "git lfs pull"),
        ('packages = ["tool"]\nindexes = ["absent"]', "there is no folder absent"),
        ('packages = ["tool"]\nindexes = ["links"]', "symbolic link"),
        ('packages = ["tool"]\nindexes = ["sources"]', "only wheels can be local"),
    ],
)
def test_a_wheel_that_cannot_be_used_is_named(locked, server, settings, message):
    server.add_sdist("tool", "3.0", {"pyproject.toml": 'project = {name="tool", version="3.0"}'})
    files = wheel_file(server, "old", "tool", tag=OLD_PYTHON) | wheel_file(server, "lfs", "tool")
    files["lfs/tool-2.0-py3-none-any.whl"] = LFS_POINTER
    files["sources/tool-3.0.tar.gz"] = (server.folder / "index/tool/tool-3.0.tar.gz").read_bytes()
    locked.write(START + settings, files | {"links/README": ""})
    name = "tool-1.0-py3-none-any.whl"
    (locked.root / "links" / name).symlink_to(f"../lfs/{name}")
    assert message in locked.nixgen("lock", status=2).stderr
