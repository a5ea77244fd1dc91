"""How the stages of resolving work together, with packages on loopback."""

import shutil

from support.local_sources import SCM, with_setup

SOLVING = "Resolving Python packages"
WITH_TORCH = """
    import torch
    from setuptools import setup
    setup(name="kernels", version="1.0", install_requires=["for-torch==" + torch.__version__])
"""


def static_project(name, version):
    return {"pyproject.toml": f'[project]\nname = "{name}"\nversion = "{version}"\n'}


def test_torch_is_previewed_only_for_a_package_that_builds_with_it(locked, server):
    for name in ("torch", "for-torch"):
        server.add_wheel(name, "2.5.0")
    server.add_wheel("for-torch", "3.0")
    index = server.add_sdist("kernels", "1.0", {"setup.py": WITH_TORCH})
    locked.edit("[python]", f'[python]\nindexes = ["{index}"]\npackages = ["torch"]')
    assert locked.nixgen("lock").stderr.count(SOLVING) == 1

    assert locked.edit('"torch"', '"torch", "kernels"').nixgen("lock").stderr.count(SOLVING) == 2
    assert locked.versions["for-torch"] == "2.5.0"

    # The lock already has the torch that is pinned.
    assert locked.edit('"torch"', '"torch==2.5.0"').nixgen("lock").stderr.count(SOLVING) == 1


def test_one_run_reports_every_problem_and_takes_no_namesake_for_a_repository(locked, server):
    server.add_wheel("lost", "1.0")
    index = server.add_wheel("needs-lost", "1.0", requires=["lost"])
    packages = [f"{name} @ git+{server.url}/{name}.git" for name in ("lost", "gone")]
    server.add_wheel("too-old", "1.0")
    table = f'[python]\nindexes = ["{index}"]\npackages = {[*packages, "needs-lost", "too-old>1"]}'
    report = locked.edit("[python]", table).nixgen("lock", status=2).stderr
    assert report.count("cannot get the default branch") == 2
    assert report.count("these requirements cannot be met") == 1
    assert "/index/lost/" not in server.asked


def test_a_git_override_of_a_git_requirement_keeps_its_commit(locked, server):
    original, _ = server.commit("original", static_project("forked", "1.0"))
    fork, _ = server.commit("fork", static_project("forked", "1.1"))
    lines = f'packages = ["forked @ git+{original}"]\noverrides = ["forked @ git+{fork}"]'
    locked.edit("[python]", f"[python]\n{lines}").nixgen("lock")
    server.commit("fork", static_project("forked", "1.2"))
    locked.edit("packages = [", 'packages = ["six", ').nixgen("lock")
    assert locked.versions["forked"] == "1.1"


def test_a_copy_without_tags_keeps_its_version_when_every_pin_is_renewed(project):
    with_setup(project, "use_scm_version=True", SCM).git("init")
    project.git("add", "--all")
    project.git("commit", "--message=release")
    project.git("tag", "v1.5.0")
    project.nixgen("lock")
    shutil.rmtree(project.root / ".git")
    project.nixgen("lock", "--update")
    assert project.versions["mine"] == "1.5.0"


def test_only_what_a_change_touches_is_solved_and_the_lock_is_that_of_a_full_solve(
    locked, server, tmp_path
):
    server.add_wheel("plain", "1.0")
    server.add_wheel("triton", "1.0")
    setup = 'from setuptools import setup; setup(name="source", version="1.0")'
    index = server.add_sdist("source", "1.0", {"setup.py": setup})
    locked.edit("[python]", f'[python]\nindexes = ["{index}"]\npackages = ["source"]').nixgen(
        "lock"
    )
    steps = ("Solving Python", SOLVING, "Resolving what builds", "Solving the toolchain")

    def solved(old, new):
        in_full = locked.edit(old, new).copy_to(tmp_path / str(len(new)))
        log = locked.nixgen("lock").stderr
        # A lock that nix/ was not made from is solved as a whole.
        in_full.edit("\n", "\n\n", "nixgen.lock")
        assert all(map(in_full.nixgen("lock").stderr.count, steps))
        assert in_full.lock == locked.lock
        return [step for step in steps if step in log]

    assert solved('"source"', '"source", "plain"') == [SOLVING]
    assert SOLVING not in solved("[python]", 'system.packages = ["jq"]\n[python]')
    assert "Solving the toolchain" in solved('"plain"', '"triton"')
