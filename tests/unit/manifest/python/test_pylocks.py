"""A pylock.toml decides its packages, or is refused with the line and the cause."""

import pytest

from nixgen.errors import InputError
from nixgen.lock.inputs import inputs_of
from nixgen.manifest.project import load_project
from support.pyprojects import START

MANIFEST = START + 'requirements = ["pylock.toml"]\n'
HEADER = 'lock-version = "1.0"\ncreated-by = "tests"\n'
HASHES = f'hashes = {{ sha256 = "{"a" * 64}" }}'
GIT = 'type = "git", url = "https://example.org/a.git"'


def entry(name, version="1", more="", tag="py3-none-any", at='url = "https://example.org'):
    wheel = f'{{ {at}/{name}-{version}-{tag}.whl", {HASHES} }}'
    return f'[[packages]]\nname = "{name}"\nversion = "{version}"\nwheels = [{wheel}]\n{more}\n'


def loaded(project, text, manifest=MANIFEST, header=HEADER):
    return load_project(project.write(manifest, {"pylock.toml": header + text}).root)


def versions(found):
    return {name: locked.pin.version for name, locked in found.requirements.locked.items()}


def test_markers_choose_with_the_default_groups_and_no_extras(project):
    markers = {
        ("main", "1"): "'default' in dependency_groups and sys_platform == 'linux'",
        ("tests", "1"): "'dev' in dependency_groups",
        ("optional", "1"): "'x' in extras",
        ("without", "1"): "'x' not in extras",
        ("forked", "1"): "python_version < '3.12'",
        ("forked", "2"): "python_version >= '3.12'",
    }
    text = "".join(entry(*pin, f'marker = "{marker}"') for pin, marker in markers.items())
    found = loaded(project, f'default-groups = ["Default"]\nenvironments = []\n{text}')
    assert versions(found) == {"main": "1", "without": "1", "forked": "2"}


@pytest.mark.parametrize(
    ("text", "version"),
    [
        (entry("a"), None),
        ('requires-python = ">=3.13"\n' + entry("a"), "3.13"),
        ("environments = [\"python_version == '3.10'\"]\n" + entry("a"), "3.10"),
        ('requires-python = ">=3.11.7"\n' + entry("a", tag="cp311-cp311-linux_x86_64"), "3.11"),
        (entry("a", tag="cp39-abi3-linux_x86_64"), None),
    ],
)
def test_an_unset_python_is_one_that_the_lock_is_for(project, text, version):
    assert loaded(project, text).manifest.python.version == version


def test_paths_start_at_the_lock_and_survive_a_move_of_the_project(project):
    text = entry("a", at='url = "file:///home/another/clone/wheels')
    text += entry("b", at='url = "file:///elsewhere/b-1-py3-none-any.whl", path = "../wheels')
    text += '[[packages]]\nname = "lib"\ndirectory = { path = "../lib", editable = true }\n'
    files = {
        "deps/pylock.gpu.toml": HEADER + text,
        "wheels/a-1-py3-none-any.whl": "",
        "lib/pyproject.toml": 'project = { name = "lib", version = "1" }',
        "r.txt": "-r deps/pylock.gpu.toml",
    }
    found = load_project(project.write(START + 'requirements = ["r.txt"]', files).root)
    paths = [file.path for one in found.requirements.locked.values() for file in one.pin.files]
    assert paths == ["wheels/a-1-py3-none-any.whl", "wheels/b-1-py3-none-any.whl"]
    table = found.manifest.extensions["lib"]
    assert (table.path, table.editable) == ("lib", True)


def test_only_what_the_lock_says_counts(project):
    text = HEADER + entry("a")
    expected = inputs_of(loaded(project, entry("a")))
    saved = "\ufeff# note\r\n" + text.replace("\n", "\r\n")
    assert inputs_of(loaded(project, saved, header="")) == expected
    assert inputs_of(loaded(project, entry("a").replace("aaaa", "bbbb"))) != expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (entry("first", "2"), "its entry at pylock.toml:3 applies to this image too"),
        (entry("a", more="marker = 'os_name ='"), "this marker is wrong"),
        (entry("a", more='requires-python = "<3.9"'), "asks for Python <3.9"),
        (entry("a", more='directory.path = "."'), "both directory and wheels"),
        (entry("a", "one"), "version: 'one' is not a version"),
        (entry("a").replace("/a-1", "/b-1"), "b-1-py3-none-any.whl is another package"),
        (entry("a").replace("-py3-none", ""), "not named as a wheel"),
        (entry("a").replace("{ url", '{ name = "b.whl", url'), "does not end in that name"),
        (entry("a").replace("sha256", "md5"), "only SHA-256"),
        (entry("a").replace("aaaa", "x"), "is not a SHA-256"),
        (entry("a", at='url = "https://me:secret@example.org'), "holds a credential"),
        (entry("a", at='url = "file:///opt/wheels'), "outside the project"),
        (entry("a", at='path = "..'), "outside the project"),
        ('[[packages]]\nname = "a"', "it has no source"),
        ('[[packages]]\nname = "a"\nwheels = "a.whl"', "wheels: this must be a list"),
        ('[[packages]]\nname = "a"\nwheels = [{ size = 1 }]', "neither `url` nor `path`"),
        ('[[packages]]\ndirectory.path = "."', "`name` is missing"),
        ('[[packages]]\nname = "a"\ndirectory.path = "gone"', "folder gone is absent"),
        (f'[[packages]]\nname = "a"\nvcs = {{ {GIT}, commit-id = "main" }}', "whole commit hash"),
        ('[[packages]]\nname = "a"\nvcs = { type = "hg", url = "", commit-id = "" }', "not git"),
    ],
)
def test_a_wrong_entry_is_refused_on_its_line(project, text, message):
    with pytest.raises(InputError) as refused:
        loaded(project, entry("first") + text, MANIFEST + 'version = "3.12"')
    (problem,) = refused.value.problems
    assert str(problem.place) == "pylock.toml:8"
    assert message in problem.cause
    assert "secret" not in problem.cause


@pytest.mark.parametrize(
    ("header", "more", "place", "message"),
    [
        ('lock-version = "2.0"\n', "", "pylock.toml:1", "a format that this nixgen reads"),
        ("", "", "pylock.toml:1", "`lock-version` is missing"),
        (HEADER + "oops\n", "", "pylock.toml:3", "not valid TOML"),
        (HEADER + "environments = [\"os_name == 'nt'\"]\n", "", "pylock.toml:3", "none fits"),
        (HEADER + 'requires-python = "<3.9"\n', 'version = "3.12"', "pylock.toml:3", "<3.9"),
        (HEADER, 'packages = ["a>1"]', "nixgen.toml:5", "but pylock.toml has a 1"),
    ],
)
def test_a_lock_that_does_not_fit_is_refused(project, header, more, place, message):
    with pytest.raises(InputError) as refused:
        loaded(project, entry("a"), MANIFEST + more, header)
    (problem,) = refused.value.problems
    assert (str(problem.place), message in problem.cause) == (place, True)


@pytest.mark.parametrize("name", ["pyproject.toml", "uv.lock", "pylock.a.b.toml"])
def test_another_toml_file_is_not_read_as_requirements(project, name):
    with pytest.raises(InputError, match=r"neither a requirements file nor"):
        load_project(project.write(f'{START}requirements = ["{name}"]', {name: "a = 1"}).root)
