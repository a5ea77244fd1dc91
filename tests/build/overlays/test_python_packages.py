"""Wheels and sdists of many kinds, in one image."""

import pytest


@pytest.fixture(scope="module")
def image(packages):
    return packages.image


def python(podman, image, code, **arguments):
    return podman.run(image, "python", "-c", code, **arguments)


def test_an_sdist_builds_with_its_own_locked_requirements(packages, image, podman):
    assert "helper==1.0" in packages.lock["python"]["packages"]["native"]["build-requires"]
    code = "import docopt, helper, native; print(native.__doc__, 'beside', helper.VERSION)"
    assert python(podman, image, code) == "built with helper 1.0 beside 2.0"
    assert "No module named 'setuptools'" in python(podman, image, "import setuptools", status=1)


def test_wheels_need_no_override(image, podman):
    script = """
        python -c 'import numpy; print((numpy.ones((3, 3)) @ numpy.eye(3)).sum())'
        python -c 'import os, shared.left, shared.right; print(os.environ["ODD"])'
        cat "$(odd)/share/odd/data.txt"
        ninja --version >/dev/null
    """
    assert podman.shell(image, script).split() == ["9.0", "seen", "data"]


def test_python_finds_its_packages_by_any_of_its_names(image, podman):
    podman.shell(image, "for folder in /bin /usr/bin; do $folder/python -c 'import numpy'; done")


def test_no_import_has_to_compile_bytecode(image, podman):
    log = podman.run(image, "python", "-v", "-c", "import json, native, numpy")
    assert log.count(".pyc matches ") > 50
    assert "could not create" not in log


def test_pip_installs_in_a_venv(image, podman, server):
    script = """
        python -m venv ~/venv
        ~/venv/bin/pip install --no-index /wheels/helper-2.0*
        ~/venv/bin/python -c 'import helper'
    """
    server.folder.chmod(0o755)
    podman.shell(image, script, options=["--volume", f"{server.folder}/index/helper:/wheels:ro"])
