import pytest

from support.projects import Project


@pytest.fixture(scope="session")
def pins(tmp_path_factory):
    first = Project(tmp_path_factory.mktemp("pins")).write('name = "local"')
    first.nixgen("lock")
    return (first.root / "nixgen.lock").read_text()


@pytest.fixture
def project(project, pins):
    """With a lock to start from, so that no test waits for a solve."""
    return project.write(files={"nixgen.lock": pins})
