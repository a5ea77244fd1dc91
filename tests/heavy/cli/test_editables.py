"""`install = true` with each common build backend."""

import pytest

from support.uv_projects import manifest_for

BACKENDS = {
    "flit-core": "flit_core.buildapi",
    # It asks for one more package, but only for an editable build.
    "hatchling": "hatchling.build",
    "pdm-backend": "pdm.backend",
    "poetry-core": "poetry.core.masonry.api",
    "setuptools": "setuptools.build_meta",
    "uv-build": "uv_build",
}


@pytest.mark.parametrize(("tool", "backend"), BACKENDS.items())
def test_an_edit_shows_in_run_without_a_build(project, tool, backend):
    pyproject = f"""
        project = {{ name = "mine", version = "1", description = "", scripts.mine = "mine:main" }}
        build-system = {{ requires = ["{tool}"], build-backend = "{backend}" }}
    """
    files = {"pyproject.toml": pyproject, "src/mine/__init__.py": "def main(): print('first')"}
    project.write(manifest_for(install=True), files).nixgen("lock")
    assert project.nixgen("run", "mine").stdout == "first\n"
    project.edit("first", "second one", "src/mine/__init__.py")
    edited = project.nixgen("run", "mine")
    assert (edited.stdout, edited.stderr) == ("second one\n", "")
