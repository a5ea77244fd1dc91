"""Each line of a requirements file is taken as pip takes it, or refused with its cause."""

import codecs
import sys

import pytest

from nixgen.errors import InputError
from nixgen.lock.inputs import inputs_of
from nixgen.manifest.project import load_project
from support.projects import Project

MANIFEST = 'name = "a"\nimage.builder = "direct"\n[python]\nrequirements = ["r.txt"]\n'
FOLDERS = {
    "mypkg/pyproject.toml": '[project]\nname = "My_Pkg"\nversion = "1"',
    "pyproject.toml": '[project]\nname = "top"\nversion = "1"',
    "old/setup.py": 'import setuptools\nNAME = "older"\nsetuptools.setup(name=NAME)',
    "cfg/setup.py": "import setuptools; setuptools.setup()",
    "cfg/setup.cfg": "[metadata]\nname = configured",
    "my pkg/pyproject.toml": '[tool.poetry]\nname = "spaced"',
    "unnamed/setup.py": "import setuptools; setuptools.setup(name=input())",
    "twin/pyproject.toml": '[project]\nname = "my-pkg"\nversion = "2"',
    "foo-1.0.tar.gz": "",
    "foo-1.0-py3-none-any.whl": "cut off",
}


def loaded(project, lines, manifest=MANIFEST):
    return load_project(project.write(manifest, FOLDERS | {"r.txt": lines}).root)


@pytest.mark.parametrize(
    ("line", "name", "path", "editable", "extras"),
    [
        ("-e mypkg", "my-pkg", "mypkg", True, ()),
        ("--editable=./mypkg/", "my-pkg", "mypkg", True, ()),
        ("-emypkg", "my-pkg", "mypkg", True, ()),
        ("mypkg/", "my-pkg", "mypkg", False, ()),
        ("-e .", "top", ".", True, ()),
        (".[a, b]", "top", ".", False, ("a", "b")),
        ('-e ".[a]"\n.[b]', "top", ".", True, ("a", "b")),
        ("-e ./mypkg ; sys_platform == 'linux'", "my-pkg", "mypkg", True, ()),
        ("./mypkg\n./gone ; python_full_version < '3.12'", "my-pkg", "mypkg", False, ()),
        ("my-pkg[a] @ file:mypkg", "my-pkg", "mypkg", False, ("a",)),
        ("spaced @ file://ROOT/my%20pkg", "spaced", "my pkg", False, ()),
        ("-e file:.#egg=given&subdirectory=unnamed", "given", "unnamed", True, ()),
        ("./my pkg", "spaced", "my pkg", False, ()),
        ("./old", "older", "old", False, ()),
        ("./cfg", "configured", "cfg", False, ()),
    ],
)
def test_a_local_folder_is_an_extension(project, line, name, path, editable, extras):
    found = loaded(project, line.replace("ROOT", str(project.root)))
    tables = {n: (t.path, t.editable, t.extras) for n, t in found.manifest.extensions.items()}
    assert tables == {name: (path, editable, extras)}
    assert found.requirements.packages == []


def test_a_bare_name_is_no_folder_and_paths_start_at_the_manifest(project):
    project.write(files={"deps/more.txt": "./old"})
    found = loaded(project, "mypkg\n-r deps/more.txt")
    assert [wanted.text for wanted in found.requirements.packages] == ["mypkg"]
    assert found.manifest.extensions["older"].path == "old"


def test_a_written_table_wins(project):
    tables = 'extensions.Named = { path = "unnamed", cuda = false }\nextensions.top.version = "3"'
    found = loaded(project, "-e unnamed[a]\n-e .", MANIFEST + tables).manifest.extensions
    assert set(found) == {"Named", "top"}
    assert (found["Named"].cuda, found["Named"].extras, found["top"].path) == (False, ("a",), None)


def test_every_option_of_a_line_counts_and_variables_stay_as_written(project, monkeypatch):
    monkeypatch.setenv("TOKEN", "secret")
    project.write(files={"a.txt": "a", "pins.txt": "b<2\n-r c.txt", "c.txt": "c"})
    found = loaded(
        project,
        """
        --trusted-host example.org --index-url https://example.org/${TOKEN}/simple --pre
        --extra-index https://example.org/more -f https://example.org/flat
        -r a.txt -c pins.txt
        --only-binary x,y
        --no-binary y
        d @ https://example.org/${TOKEN}/d-1-py3-none-any.whl
        """,
    ).requirements
    assert found.default_index == "https://example.org/${TOKEN}/simple"
    assert [(index.url, index.flat) for index in found.indexes] == [
        ("https://example.org/more", False),
        ("https://example.org/flat", True),
    ]
    assert sorted(wanted.name for wanted in found.packages) == ["a", "c", "d"]
    assert "${TOKEN}" in found.packages[-1].text
    assert [wanted.text for wanted in found.constraints] == ["b<2"]
    assert (found.prereleases, found.only_binary, found.no_binary) == (True, ["x"], ["y"])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("certifi @ file:///croot/certifi_17/work", "pip list --format=freeze"),
        ("-e absent", "absent does not exist"),
        ("absent-1.0-py3-none-any.whl", "does not exist"),
        ("../beside", "not a path inside the project"),
        ("./unnamed", '[python.extensions.NAME] with path = "unnamed"'),
        ("./twin", "r.txt:1 has another folder for my-pkg"),
        ("./old ; sys_platform = 'linux'", "marker is wrong"),
        ("foo-1.0.tar.gz", "source archive"),
        ("foo-1.0-py3-none-any.whl", "cannot be read as a wheel"),
        ("six==${VERSION}", "${VERSION} would make the lock depend on the environment"),
        ("-r ${FOLDER}/more.txt", "${FOLDER} would"),
        ("--index-url ${INDEX}", "${INDEX} would"),
        ("x @ file:///${PROJECT_ROOT}/old", "${PROJECT_ROOT} would"),
        ("-r https://example.org/secret.txt", "cannot take an address"),
        ("--extra-index-url ./wheels", "a folder of wheels with --find-links"),
        ("--find-links ../wheels", "not a path inside the project"),
        ("--prefer-binary", "--prefer-binary is not supported"),
        ("--trusted-host example.org --no-deps", "--no-deps is not supported"),
        ("--pre six", "more words"),
        ("-e old -e cfg", "more words"),
        ("--index-url", "requires 1 argument"),
        ("-r 'open", "no closing quotation"),
        ("torch --index-url https://example.org/secret", "--index-url cannot follow"),
        ("six --config-settings a=b", "[python.extensions.NAME]"),
        ("six --global-option=x", "[python.extensions.NAME]"),
        ("six --hash=md5:00", "only a SHA-256"),
        (f"--hash=sha256:{'0' * 64}", "belongs to no requirement"),
        ("six\n--require-hashes", "six has no hash"),
    ],
)
def test_what_cannot_be_honoured_is_refused_on_its_line(project, line, message):
    with pytest.raises(InputError) as refused:
        loaded(project, f"./mypkg\n{line}")
    (problem,) = refused.value.problems
    assert str(problem.place) == "r.txt:2"
    assert message in f"{problem.cause} {problem.way_out}"
    assert "secret" not in problem.cause


def test_a_rule_that_an_implied_table_breaks_is_reported_on_its_line(project):
    with pytest.raises(InputError) as refused:
        loaded(project, "six\n./old", MANIFEST + 'exclude = ["older"]')
    assert [str(problem.place) for problem in refused.value.problems] == ["r.txt:2"]


def test_a_byte_order_mark_decides_the_encoding(project):
    text = "# Zoë's\r\nsix==1.16.0\r\n"
    expected = inputs_of(loaded(project, text.encode()))
    for saved in (text.encode("utf-16"), codecs.BOM_UTF16_BE + text.encode("utf-16-be")):
        assert inputs_of(loaded(project, saved)) == expected
    for saved in (text.encode("latin-1"), "six".encode("utf-16-le"), b"# coding: nonsense\nsix"):
        with pytest.raises(InputError, match=r"UTF-8|encoding"):
            loaded(project, saved)


def test_the_parser_is_imported_only_for_a_requirements_file(project):
    project.write('name = "a"\npython.project = "."', FOLDERS)
    command = (sys.executable, "-Ximporttime", "-m", "nixgen")
    imports = Project(project.root, command).nixgen("lock", "--check", status=1).stderr
    assert "nixgen.workflows.lock" in imports
    assert "pip_requirements_parser" not in imports
