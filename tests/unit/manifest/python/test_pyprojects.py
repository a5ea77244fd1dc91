"""What would change the packages that uv or pip installs for a project is honoured or refused."""

import re

import pytest

from nixgen.errors import InputError
from nixgen.lock.inputs import inputs_of
from nixgen.manifest.project import load_project
from support.pyprojects import APP, AS_PROJECT, START, loaded

AS_EXTENSION = START + 'extensions.app.path = "."\n'
INDEX = "https://example.org/simple"
EXPLICIT = f'[[tool.uv.index]]\nname = "own"\nurl = "{INDEX}"\nexplicit = true\n'


def refusal_of(*arguments):
    with pytest.raises(InputError) as refused:
        loaded(*arguments)
    return "\n".join(f"{p.place}: {p.cause} | {p.way_out}" for p in refused.value.problems)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ("[tool.uv.sources]\ncommon = { workspace = true }", "6: tool.uv.sources.common"),
        ('[tool.uv.sources]\nCommon = [{ path = "c" }]', "6: tool.uv.sources.Common"),
        (f'[tool.uv.sources]\ncommon.index = "own"\n{EXPLICIT}', "6: tool.uv.sources.common"),
        (f'[[tool.uv.index]]\nurl = "{INDEX}"', "5: tool.uv.index"),
        (f'[tool.uv.pip]\nextra-index-url = ["{INDEX}"]', "6: tool.uv.pip.extra-index-url"),
        ('[tool.uv]\nresolution = "lowest"', "6: tool.uv.resolution"),
        ("[tool.uv]\nexclude-newer = 2025-01-01", "6: tool.uv.exclude-newer"),
        ("[tool.uv]\nof-a-later-uv = 1", "6: tool.uv.of-a-later-uv"),
        ('[tool.uv]\nbuild-constraint-dependencies = ["x<2"]', "6: tool.uv.build-constraint"),
        ('[tool.uv]\nno-binary-package = ["common"]', "6: tool.uv.no-binary-package"),
        ('[[tool.uv.dependency-metadata]]\nname = "x"', "5: tool.uv.dependency-metadata"),
        ("[tool.uv]\noverride-dependencies = [{ a = 1 }]", "6: tool.uv.override-dependencies"),
        (f'[[tool.poetry.source]]\nname = "x"\nurl = "{INDEX}"', "5: tool.poetry.source"),
        ('[tool.poetry.dependencies]\ncommon.path = "c"', "6: tool.poetry.dependencies.common"),
        (f'[[tool.pdm.source]]\nname = "x"\nurl = "{INDEX}"', "5: tool.pdm.source"),
        ('[tool.pdm.resolution.overrides]\nx = "1"', "5: tool.pdm.resolution.overrides"),
        ('requires-python = "three"', "5: project.requires-python"),
    ],
)
def test_a_setting_that_is_not_followed_is_refused(project, settings, expected):
    is_refused_for_projects_too = re.search("later|override|poetry|pdm|requires-python", expected)
    for manifest in (AS_EXTENSION, AS_PROJECT) if is_refused_for_projects_too else (AS_EXTENSION,):
        (said,) = refusal_of(project, manifest, settings).splitlines()
        assert said.startswith(f"pyproject.toml:{expected}")


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("uv.lock", "", "Name it in python.project"),
        ("poetry.lock", "", "`poetry export`"),
        ("pdm.lock", "", "`pdm export`"),
        ("uv.toml", f'link-mode = "copy"\nindex-url = "{INDEX}"', "uv.toml:2: index-url"),
    ],
)
def test_a_file_beside_it_that_is_not_followed_is_refused(project, name, text, expected):
    for manifest in (AS_EXTENSION,) if name.startswith("uv") else (AS_EXTENSION, AS_PROJECT):
        said = refusal_of(project, manifest, "", {name: text})
        assert said.startswith(name)
        assert expected in said


@pytest.mark.parametrize(
    ("manifest", "settings"),
    [
        (
            "",
            '[tool.uv]\npackage = false\ncache-dir = "c"\nresolution = "highest"\nno-build = false',
        ),
        ("", f"[tool.uv.sources]\nunused.workspace = true\n{EXPLICIT}"),
        ("", '[tool.uv.sources]\ncommon = { path = "c", marker = "os_name == \'nt\'" }'),
        ("", '[tool.uv.sources]\ncommon = { path = "c", extra = "gpu" }'),
        ('extensions.common.version = "1"', "[tool.uv.sources]\ncommon.workspace = true"),
        ('exclude = ["common"]', "[tool.uv.sources]\ncommon.workspace = true"),
        (f'indexes = ["{INDEX}/"]', f'[[tool.uv.index]]\nurl = "{INDEX}"'),
        (f'indexes = ["{INDEX}"]', f'[tool.uv.sources]\ncommon.index = "own"\n{EXPLICIT}'),
        (
            f'indexes = [{{ url = "{INDEX}", packages = ["common"] }}]',
            f'[tool.uv.sources]\ncommon.index = "own"\n{EXPLICIT}',
        ),
        ("", '[dependency-groups]\ndocs = ["sphinx"]'),
        ("", '[dependency-groups]\ndev = ["pytest"]\n[tool.uv]\ndefault-groups = []'),
        ('exclude = ["pytest"]', '[dependency-groups]\ndev = ["pytest", "common"]'),
        ("", 'requires-python = ">=3.9"\n[tool.poetry.dependencies]\npython = "^3.9"'),
    ],
)
def test_what_changes_nothing_passes_and_leaves_the_lock_current(project, manifest, settings):
    plain = inputs_of(loaded(project, AS_PROJECT + manifest))
    assert inputs_of(loaded(project, AS_PROJECT + manifest, settings)) == plain


@pytest.mark.parametrize(
    "settings",
    [
        '[dependency-groups]\ndev = ["pytest"]\n[tool.uv]\ndefault-groups = "all"',
        '[dependency-groups]\nx = ["pytest"]\ny = [{ include-group = "x" }]\n'
        '[tool.uv]\ndefault-groups = ["y"]',
    ],
)
def test_a_default_group_counts_for_the_project_alone(project, settings):
    def names(manifest):
        return [wanted.name for wanted in loaded(project, manifest, settings).requirements.packages]

    assert names(AS_PROJECT) == ["common", "pytest"]
    assert names(START + "project.groups = []") == ["common"]
    assert names(AS_EXTENSION) == []


def test_a_group_for_development_is_no_part_of_a_project(project):
    packages = loaded(
        project, AS_PROJECT, '[dependency-groups]\ndev = ["pytest"]'
    ).requirements.packages
    assert [wanted.text for wanted in packages] == ["common"]


def test_the_settings_beside_the_manifest_hold_for_its_requirements_files(project):
    manifest, export = START + 'requirements = ["r.txt"]\n', {"r.txt": "common==1.2\nother"}
    private = f'[tool.uv.sources]\ncommon.index = "own"\n{EXPLICIT}'
    assert "tool.uv.sources.common" in refusal_of(project, manifest, private, export)
    loaded(project, manifest + f'indexes = ["{INDEX}"]', private, export)

    limits = (
        '[tool.uv]\nconstraint-dependencies = ["other<2"]\noverride-dependencies = ["common>1"]'
    )
    asked = loaded(project, manifest, limits, export).requirements
    assert [wanted.text for wanted in (*asked.constraints, *asked.overrides)] == [
        "other<2",
        "common==1.2",
    ]

    said = refusal_of(project, manifest, "", export | {"uv.toml": f'index-url = "{INDEX}"'})
    assert said.startswith("uv.toml:1: index-url")


def test_an_extensions_extras_and_build_requirements_have_sources_too(project):
    settings = """\
        optional-dependencies = { all = ["app[gpu]"], gpu = ["kernels"], docs = ["theme"] }
        [build-system]
        requires = ["backend"]
        [tool.uv.sources]
        kernels.path = "k"
        theme.path = "t"
        backend.path = "b"
    """
    said = refusal_of(project, AS_EXTENSION + 'extensions.app.extras = ["all"]', settings)
    assert [line.split(": ")[1] for line in said.splitlines()] == [
        "tool.uv.sources.kernels",
        "tool.uv.sources.backend",
    ]


@pytest.mark.parametrize("top", [".", ".."], ids=["inside", "above"])
def test_a_members_workspace_counts(project, top):
    own = "app" if top == "." else "."
    workspace = '[tool.uv]\nworkspace.members = ["*"]\nsources.common.workspace = true\n'
    files = {f"{own}/pyproject.toml": APP, f"{top}/pyproject.toml": workspace, f"{top}/uv.lock": ""}
    files = {name.removeprefix("./"): text for name, text in files.items()}
    said = refusal_of(project, f'{START}extensions.app.path = "{own}"', "", files)
    assert "pyproject.toml:3: tool.uv.sources.common" in said
    assert "uv.lock: " in said
    project.edit('["*"]', '["other"]', f"{top}/pyproject.toml")
    load_project(project.root)


def test_a_dependencys_own_overrides_never_reach_the_image(project):
    never = APP + "[tool.uv]\noverride-dependencies = [\"torch; sys_platform == 'never'\"]"
    files = {"lib/pyproject.toml": never, "r.txt": "./lib"}
    table = START + 'extensions.app.path = "lib"\n'
    assert "lib/pyproject.toml:6: tool.uv.override-dep" in refusal_of(project, table, "", files)
    for manifest in (
        table + "extensions.app.dependencies = []",
        START + 'requirements = ["r.txt"]',
    ):
        assert loaded(project, manifest, "", files).requirements.overrides == []
    manifest = START + 'project = "lib"\npackages = ["torch"]'
    assert "would replace what python.packages asks" in refusal_of(project, manifest, "", files)


def test_a_project_that_requires_itself_gets_no_namesake(project):
    files = {"pyproject.toml": APP.replace("common", "app[all]")}
    files["pyproject.toml"] += 'optional-dependencies.all = ["common"]'
    asked = loaded(project, AS_PROJECT, "", files).requirements
    assert [wanted.text for wanted in asked.packages] == ["common"]


@pytest.mark.parametrize(
    ("written", "allowed", "pinned", "expected"),
    [
        ("", ">=3.9", None, None),
        ("", ">=3.13", None, "3.13"),
        ("", ">=3.8,<3.11", None, "3.10"),
        ("", "==3.11.9", None, "3.11.9"),
        ("", ">=3.9", "# ours\r\ncpython@3.10\r\n", "3.10"),
        ('version = "3.11"', ">=3.9", "my-venv", "3.11"),
    ],
)
def test_the_project_chooses_its_python(project, written, allowed, pinned, expected):
    files = {".python-version": pinned} if pinned else {}
    found = loaded(project, AS_PROJECT + written, f'requires-python = "{allowed}"', files)
    assert found.manifest.python.version == expected


def test_a_python_that_does_not_fit_is_refused(project):
    allowed = 'requires-python = ">=3.11"'
    for manifest in (AS_PROJECT, AS_EXTENSION):
        said = refusal_of(project, manifest + 'version = "3.10"', allowed)
        assert "pyproject.toml:5: project.requires-python: this asks for Python >=3.11" in said
    said = refusal_of(project, AS_PROJECT, allowed, {".python-version": "pypy3.11"})
    assert said.startswith(".python-version:1: ")
