"""nixgen as users get it: installed outside the checkout, or through the repository's flake."""

import sys

import pytest

from support.installation import quickstart_digest_with, uv
from support.nixes import NIX_2_26


def test_nixgen_installed_from_a_wheel_does_the_same_job(clone, saxpy, tmp_path):
    uv("build", "--python", sys.executable, "--out-dir", tmp_path, clone)
    (wheel,) = tmp_path.glob("*.whl")
    assert quickstart_digest_with(wheel, tmp_path) == saxpy.build_image().digest


@pytest.mark.parametrize("template", ["cuda", "pytorch"])
def test_each_starter_locks_and_evaluates(project, template):
    project.nixgen("init", "--template", template)
    project.nixgen("lock")
    assert project.store_path("default").endswith("-project-image")


@pytest.mark.internet
def test_the_flakes_package_and_shell_work(clone, project, monkeypatch):
    monkeypatch.setenv(
        "NIX_CONFIG", "experimental-features = nix-command flakes\nbuild-users-group ="
    )
    project.write('name = "a"\nimage.builder = "direct"')
    NIX_2_26.run("run", clone, "--", "lock", cwd=project.root)
    NIX_2_26.run(
        "develop",
        clone,
        "--command",
        "python",
        "-m",
        "nixgen",
        "-C",
        project.root,
        "lock",
        "--check",
        cwd=clone,
    )
