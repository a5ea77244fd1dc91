import pytest


@pytest.fixture
def project(project, locked_minimal):
    """With a lock to start from, so that no test waits for a solve."""
    return project.write(files={"nixgen.lock": (locked_minimal.root / "nixgen.lock").read_bytes()})
