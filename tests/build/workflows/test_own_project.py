"""A pylock.toml, local wheels, `add` and `remove`, each seen in the image that they lead to."""

import pytest

from support.uv_projects import uv
from support.wheels import wheel_file


@pytest.fixture(scope="module")
def output_of(module_project, server, podman):
    """Runs a module in the image of one project, which has been through all of them."""
    project = module_project
    for name in ("pinned", "added", "removed"):
        index = server.add_wheel(name, "1.0", files={f"{name}.py": "print('1.0')"})
    project.write(files={"r.in": "pinned", "train.py": "print('mine')"}).git("init")
    uv(project, "pip", "compile", "r.in", "-o", "pylock.toml", UV_DEFAULT_INDEX=index)
    server.add_wheel("pinned", "2.0", files={"pinned.py": "print('2.0')"})
    project.write(files=wheel_file(server, "wheels", "offered", says="from the folder"))
    named = wheel_file(server, ".", "named", says="from its file", requires=["offered"])

    project.write(files=named).nixgen("init")
    project.edit("[python]\n", f'[python]\nindexes = ["wheels", "{index}"]\n')
    project.edit("[python]\n", '[python]\npackages = ["removed"]\n')
    project.edit("[image]\n", '[image]\nbuilder = "direct"\ndevel = false\n')
    project.nixgen("add", "added", *named)
    assert "removed" in project.versions
    project.nixgen("remove", "removed")
    project.nix_build()
    return lambda name, **options: podman.run(project.image, "python", "-m", name, **options)


def test_a_pylock_decides_the_version(output_of):
    assert output_of("pinned") == "1.0"


def test_local_wheels_are_installed(output_of):
    assert (output_of("named"), output_of("offered")) == ("from its file", "from the folder")


def test_an_added_package_is_there(output_of):
    assert output_of("added") == "1.0"


def test_a_removed_package_is_gone(output_of):
    assert "No module named removed" in output_of("removed", status=1)


def test_the_projects_code_is_in_the_working_folder(output_of):
    assert output_of("train") == "mine"
