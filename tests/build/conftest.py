import pytest

from nixgen.host.files import cache_folder, exclusive
from support.caches import keep_conda_index
from support.projects import Project


@pytest.fixture(scope="session", autouse=True)
def locked_minimal(_isolated_environment, tmp_path_factory):
    """A locked project with only a name. As the first lock of a run, it fills the cache."""
    project = Project(tmp_path_factory.mktemp("minimal")).write('name = "local"')
    with exclusive(cache_folder("first-lock")):
        project.nixgen("lock")
        keep_conda_index()
    return project
