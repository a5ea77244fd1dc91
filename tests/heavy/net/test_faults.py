"""`lock`, `verify` and `push` against servers that fail."""

import pytest

from support.faults import WAYS_OUT, with_each_fault, with_each_refusal
from support.projects import REPOSITORY, Project

pytestmark = pytest.mark.usefixtures("short_timeout")

BASE = 'name = "a"\nimage.builder = "direct"\n'


@pytest.mark.parametrize("kind", ["python index", "wheel", "conda channel", "git repository"])
def test_lock_gives_up_naming_the_address_and_writes_nothing(locked_python, server, tmp_path, kind):
    def attempt(fault, url, asked):
        project, variables, named = locked_python.copy_to(tmp_path / fault), {}, ""
        if kind == "python index":
            index = f'indexes = [{{ url = "{url}/simple", packages = ["wanted"] }}]'
            project.edit("[python]", f'[python]\npackages = ["wanted"]\n{index}')
            # A page with no links is an index that lacks the package.
            named, url = "wanted", url * (fault != "other bytes")
        elif kind == "wheel":
            link = f'<a href="{url}/wanted-1-py3-none-any.whl#sha256={"0" * 64}">wanted</a>'
            page = server.add(f"{fault[:3]}/wanted/index.html", link)
            index = page.removesuffix("/wanted/index.html")
            project.edit("[python]", f'[python]\npackages = ["wanted"]\nindexes = ["{index}"]')
            named = "wanted"
            if fault in ("cuts off", "other bytes"):
                named, url = "damaged or cut off", index
        elif kind == "conda channel":
            project.edit("[python]", 'system.packages = ["jq"]\n[python]')
            variables = {"NIXGEN_MIRROR_CONDA_FORGE": url}
        else:
            project.edit("[python]", f'image.files."/a".git = "{url}/wanted.git"\n[python]')
            named = "wanted.git"
        before = project.snapshot()
        errors = project.nixgen("lock", status=(1, 2), **variables).stderr
        assert url in errors and named in errors, errors
        assert 1 <= len(asked) <= 60
        assert project.snapshot() == before

    with_each_fault(attempt)


def test_a_container_registry_that_fails_is_named(tmp_path):
    recorded = (REPOSITORY / "examples/quickstart/nixgen.sum").read_bytes()
    project = Project(tmp_path / "project").write(files={"nixgen.sum": recorded})

    def attempt(_fault, url, asked):
        name = f"{url.removeprefix('http://')}/team/trainer:v1"
        assert name in project.nixgen("verify", name, status=1).stderr
        assert 1 <= len(asked) <= 30

    with_each_fault(attempt)


def test_only_a_container_registry_that_wants_a_login_gets_advice_on_logins(tmp_path, server):
    recorded = (REPOSITORY / "examples/quickstart/nixgen.sum").read_bytes()
    project = Project(tmp_path / "project").write(files={"nixgen.sum": recorded})

    def way_out(url):
        name = f"{url.removeprefix('http://')}/team/trainer:v1"
        return project.nixgen("verify", name, status=1, NIXGEN_TIMEOUT=9).stderr.splitlines()[-1]

    def attempt(fault, url):
        advice = way_out(url)
        assert {word for word in WAYS_OUT.values() if word in advice} == {WAYS_OUT[fault]}

    with_each_refusal(attempt)
    server.add("v2/index.html", "")
    assert way_out(server.url).strip() == "Check the name and the tag."


def test_a_push_to_a_registry_that_fails_ends_and_names_it(project):
    project.write(BASE).nixgen("lock", NIXGEN_TIMEOUT=60)
    project.nixgen("build", NIXGEN_TIMEOUT=60)

    def attempt(_fault, url, asked):
        name = f"{url.removeprefix('http://')}/team/trainer:v1"
        assert name in project.nixgen("push", name, status=1).stderr
        assert 1 <= len(asked) <= 200

    with_each_fault(attempt)
