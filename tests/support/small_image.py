"""A fixture: a small image whose digest is recorded in nixgen.sum."""

import pytest

MANIFEST = """
    name = "proof"

    [system]
    packages = ["jq=1.7.1"]

    [image]
    builder = "direct"
    tag = "v1"
    labels = { "org.opencontainers.image.source" = "https://example.org/proof", other = "x" }

    [image.files]
    "/workspace" = "src"
"""
FILES = {"src/train.py": "rate = 0.1\nsteps = 10\n", "src/notes.txt": "same"}


@pytest.fixture(scope="module")
def recorded(module_project):
    module_project.write(MANIFEST, FILES).nixgen("lock")
    module_project.nixgen("verify", "--record")
    return module_project
