"""What a local package says of itself only through its code or its git history."""

import pytest

from support.local_sources import SCM, SETUP, with_setup
from support.projects import git


def test_a_requirement_that_setup_py_gains_makes_the_lock_stale_on_any_machine(project, tmp_path):
    with_setup(project, 'version="1"', {"mine/tests/.env": ""}).nixgen("lock")
    project.nixgen("lock", "--check", XDG_CACHE_HOME=tmp_path / "another machine")

    project.edit("setup(", "# The same requirements.\nsetup(", "mine/setup.py").nix_build()
    project.nixgen("lock")
    project.write(files={"mine/needs.txt": "six>=1.0,<2\nidna\n"})
    assert "stale: mine/needs.txt changed" in project.nixgen("lock", "--check", status=1).stderr
    assert "what mine requires has changed (idna)" in project.nix_build(check=False).stderr
    assert "Added idna" in project.nixgen("lock").stdout
    project.nixgen("lock", "--check")

    project.write(files={"mine/tools/deps.py": "MORE = []"})
    project.edit("from setuptools", "from tools.deps import MORE\nfrom setuptools", "mine/setup.py")
    project.edit("split()", "split() + MORE", "mine/setup.py").nixgen("lock")
    project.write(files={"mine/tools/deps.py": "MORE = ['mdurl']"})
    assert "mine/tools/deps.py changed" in project.nixgen("lock", "--check", status=1).stderr
    assert "Added mdurl" in project.nixgen("lock").stdout

    (project.root / "mine/shared").symlink_to("../elsewhere")
    assert "mine/shared is a link to ../elsewhere" in project.nixgen("build", status=1).stderr


@pytest.mark.parametrize("rev", ["v2.1", "main"])
def test_so_is_that_of_a_git_source(project, server, rev):
    name = f"tagged-{rev}"
    files = {"setup.py": SETUP % "use_scm_version=True", "needs.txt": "", "mine.py": ""}
    url, _ = server.commit(name, files | {"pyproject.toml": SCM["mine/pyproject.toml"]})
    git(server.folder / f"{name}.git", "tag", "v2.1")
    project.write(f'name = "a"\npython.extensions.mine = {{ git = "{url}", rev = "{rev}" }}')
    project.nixgen("lock")
    assert project.versions["mine"] == "2.1"


def test_a_patched_local_library_is_stale_after_a_new_version_or_patch(project):
    manifest = 'name = "a"\nopenmpi = { path = "ompi", patches = ["a.patch"] }'
    files = {
        "ompi/VERSION": "major=4\nminor=1\nrelease=6\n",
        "ompi/configure": "",
        "a.patch": "--- /dev/null\n+++ b/added\n@@ -0,0 +1 @@\n+text\n",
    }
    project.write(manifest, files).nixgen("lock")
    project.edit("release=6", "release=7", "ompi/VERSION")
    assert "4.1.7" in project.nixgen("lock", "--check", status=1).stderr
    assert "4.1.6 -> 4.1.7" in project.nixgen("lock").stdout
    project.edit("+text", "+other", "a.patch")
    assert "a.patch changed" in project.nixgen("lock", "--check", status=1).stderr
    project.nixgen("lock")
    project.nixgen("lock", "--check")
