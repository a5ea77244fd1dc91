"""The files of a uv project that must reach neither git nor the lock: ignored and secret ones."""

import pytest

from nixgen.errors import InputError
from nixgen.flake.staging import stage_flake
from nixgen.lock.ignored_inputs import refuse_ignored_inputs
from nixgen.lock.inputs import inputs_of
from nixgen.lock.state import state_file
from nixgen.manifest.local.files import LocalFiles
from nixgen.manifest.project import load_project
from support.uv_projects import manifest_for, package, uv

HOST = "example.org"
LOGIN = f"https://alice:hunter22@{HOST}"
TOKEN = "t0kenABCDEF1234567890"


def problems_of(project, check=lambda _: None):
    with pytest.raises(InputError) as refused:
        check(load_project(project.root))
    return refused.value.problems


@pytest.mark.parametrize("rules", [".gitignore", ".git/info/exclude"])
def test_an_ignored_input_is_refused_and_never_staged(project, rules):
    own = {"uv.toml": 'resolution = "lowest"', ".python-version": "3.11"}
    project.write(manifest_for(), package(".", "app") | own).git("init")
    uv(project, "lock")
    project.write(files={rules: "uv.toml\n*.lock\n.python-version", "nixgen.lock": ""})
    refused = {problem.place.file for problem in problems_of(project, refuse_ignored_inputs)}
    assert refused == {*own, "uv.lock"}
    stage_flake([LocalFiles.for_image(load_project(project.root))])
    assert project.git("ls-files").split() == ["nixgen.lock", "nixgen.toml", "pyproject.toml"]
    project.git("add", "--force", *refused)
    refuse_ignored_inputs(load_project(project.root))


def test_who_ignores_the_flake_may_ignore_a_requirements_file(project):
    files = {".gitignore": "*.txt\nflake.nix", "r.txt": "six"}
    project.write('name = "a"\npython.requirements = ["r.txt"]', files).git("init")
    refuse_ignored_inputs(load_project(project.root))
    project.write(files={".gitignore": "*.txt"})
    assert problems_of(project, refuse_ignored_inputs)[0].place.file == "r.txt"


@pytest.mark.parametrize(
    "files",
    [
        {"uv.toml": f'[[index]]\nurl = "{LOGIN}/simple"'},
        package(".", "app", index=[{"url": f"{LOGIN}/simple", "explicit": True}]),
        package(".", "app", index=[{"url": f"https://{TOKEN}@{HOST}/simple"}]),
        package(".", "app", sources={"far": {"git": f"{LOGIN}/far"}}),
        package(".", "app", extras={"unused": [f"far @ https://{HOST}/far.zip?token=hunter22"]}),
        package("member", "member", sources={"far": {"url": f"{LOGIN}/far.zip"}}),
    ],
)
def test_a_secret_is_refused_at_its_line(project, files):
    project.write(manifest_for(), package(".", "app", workspace={"members": ["member"]}) | files)
    (problem,) = problems_of(project)
    assert HOST in files[problem.place.file].splitlines()[problem.place.number - 1]
    assert "holds a credential" in problem.cause
    assert "hunter22" not in repr(problem)


def test_a_login_in_a_uv_lock_is_refused(project, server):
    index = [{"url": server.add_wheel("far", "1"), "default": True}]
    project.write(manifest_for(), package(".", "app", "far", index=index))
    uv(project, "lock")
    project.edit('url = "http://', 'url = "http://alice:hunter22@', "uv.lock")
    (problem,) = problems_of(project)
    assert (problem.place.file, "~/.netrc" in problem.way_out) == ("uv.lock", True)


def test_a_user_name_and_a_badge_are_no_secrets(project):
    index = [{"url": f"https://oauth2accesstoken@{HOST}/simple"}]
    files = package(".", "app", index=index, sources={"far": {"git": f"ssh://git@{HOST}/far"}})
    files["pyproject.toml"] += f'[project.urls]\nbadge = "https://{HOST}/badge?token=ABCDEF"'
    loaded = load_project(project.write(manifest_for(), files).root)
    assert [one.url for one in loaded.requirements.indexes] == [f"https://{HOST}/simple"]


@pytest.mark.parametrize("folder", ["", "t/"])
def test_the_manifests_variable_stands_for_a_token(project, folder):
    public, private = f"https://{HOST}/public/simple", f"https://{HOST}/{folder}${{TOK}}/simple"
    index = [{"url": private.replace("${TOK}", TOKEN)}, {"url": public}]
    project.write(manifest_for(f'indexes = ["{private}"]'), package(".", "app", index=index))
    loaded = load_project(project.root)
    assert [one.url for one in loaded.requirements.indexes] == [private, public]
    assert TOKEN not in f"{inputs_of(loaded)}{state_file([loaded], b'', b'', {}, {'default': {}})}"
