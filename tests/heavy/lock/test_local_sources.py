"""A local package that takes its version from git's tags."""

import shutil

from support.local_sources import SCM, with_setup


def test_a_version_from_gits_tags_is_locked_and_built(project):
    with_setup(project, "use_scm_version=True", SCM).git("init")
    project.git("add", "--all")
    for tag in ("v1.4.0", "v1.5.0"):
        project.git("commit", "--allow-empty", "--message=release")
        project.git("tag", tag)
        project.nixgen("lock")
        assert project.versions["mine"] == tag[1:]
    code = "import importlib.metadata as m; print(m.version('mine'))"
    assert project.run_in_env("python", "-c", code) == "1.5.0"

    describe = '[tool.setuptools_scm]\ngit_describe_command = "git describe --match v[0-9]*"\n'
    project.edit("[build-system]", f"{describe}[build-system]", "mine/pyproject.toml")
    project.git("commit", "--all", "--message=another package")
    project.git("tag", "server-v9.0.0")
    assert project.nixgen("lock").stdout == "No pin changed\n"

    shutil.rmtree(project.root / ".git")
    project.nixgen("lock", "--check")
    project.nixgen("lock", "--update", "mine")
    assert project.versions["mine"] == "1.5.0"
