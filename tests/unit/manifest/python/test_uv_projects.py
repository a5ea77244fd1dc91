"""What loading a project takes from a uv project, and when its uv.lock is out of date."""

import re
import shutil

import pytest

from nixgen.errors import InputError
from nixgen.lock.inputs import inputs_of
from nixgen.manifest.project import load_project
from nixgen.manifest.python.uv.freshness import check_uv_lock
from support.projects import Project
from support.uv_projects import manifest_for, package, uv


@pytest.fixture(scope="module")
def original(tmp_path_factory, server):
    for name in ("base", "trains", "serves", "lints", "leaf"):
        server.add_wheel(name, "1", requires=["leaf"] * (name == "trains"))
    index = server.add_sdist("base", "1", {})
    server.add_wheel("direct", "1", index="files")
    address = f"{server.url}/files/direct/direct-1-py3-none-any.whl"
    url, _ = server.commit("forked", package(".", "forked"))
    files = package("members/tool", "tool", "base") | package("members/idle", "idle")
    files |= package(
        ".",
        "app",
        *("tool", "forked", f"direct @ {address}"),
        extras={"train": ["trains"], "serve": ["serves"]},
        groups={"dev": ["lints"]},
        conflicts=[[{"extra": "train"}, {"extra": "serve"}]],
        workspace={"members": ["members/*"]},
        sources={"tool": {"workspace": True}, "forked": {"git": url, "branch": "main"}},
        index=[{"url": index, "default": True}],
    )
    project = Project(tmp_path_factory.mktemp("original")).write(manifest_for(), files)
    uv(project, "lock")
    return project


@pytest.fixture
def app(original, project):
    return original.copy_to(project.root)


def loaded(project, more="", **table):
    return load_project(project.write(manifest_for(more, **table)).root)


def refusal_of(project, more="", **table):
    with pytest.raises(InputError) as refused:
        check_uv_lock(loaded(project, more, **table))
    return "\n".join(f"{p.place}: {p.cause} | {p.way_out}" for p in refused.value.problems)


ALWAYS = {"tool", "base", "forked", "direct"}


@pytest.mark.parametrize(
    ("more", "table", "expected"),
    [
        ("", {}, ALWAYS),
        ("", {"extras": ["Train"], "groups": ["dev"]}, {*ALWAYS, "trains", "leaf", "lints"}),
        ("", {"install": True}, {*ALWAYS, "app"}),
        ('exclude = ["trains"]', {"extras": ["train"]}, ALWAYS),
        ("", {"path": "members/tool"}, {"base"}),
    ],
)
def test_the_manifest_chooses_from_the_lock(app, more, table, expected):
    assert loaded(app, more, **table).requirements.locked.keys() == expected


@pytest.mark.parametrize("has_lock", [True, False])
@pytest.mark.parametrize("install", [True, False])
def test_members_are_local_extensions(app, has_lock, install):
    if not has_lock:
        (app.root / "uv.lock").unlink()
    found = loaded(app, 'extensions.tool.env.A = "1"', install=install).manifest.extensions
    expected = {"tool": ("members/tool", install)} | ({"app": (".", True)} if install else {})
    assert {name: (table.path, table.editable) for name, table in found.items()} == expected


@pytest.mark.parametrize(
    ("own", "members", "is_bound"),
    [(["far; os_name == 'nt'"], [], True), ([], ["far"], True), ([], [], False)],
)
def test_a_source_holds_for_a_package_that_any_member_names(project, own, members, is_bound):
    index = {"name": "own", "url": "https://example.org/simple", "explicit": True}
    settings = {"sources": {"far": {"index": "own"}}, "workspace": {"members": ["idle"]}}
    files = package(".", "app", *own, index=[index], **settings) | package("idle", "idle", *members)
    indexes = loaded(project.write(files=files)).requirements.indexes
    assert [one.packages for one in indexes] == [("far",)] * is_bound


def test_an_added_package_comes_from_the_index_that_another_member_names(project, server):
    own = {"name": "own", "url": server.add_wheel("far", "1", index="own"), "explicit": True}
    files = package("m", "m", extras={"x": ["far"]}, sources={"far": {"index": "own"}}, index=[own])
    project.write(files=files | package(".", "app", workspace={"members": ["m"]}))
    uv(project, "lock")
    indexes = loaded(project, 'packages = ["far"]').requirements.indexes
    assert [(one.url, one.packages) for one in indexes] == [(own["url"], ("far",))]


@pytest.mark.parametrize("has_lock", [True, False])
def test_a_chosen_group_limits_the_python_version(project, has_lock):
    groups = {"docs": [], "all": [{"include-group": "docs"}]}
    limit = {"docs": {"requires-python": ">=3.13"}}
    project.write(files=package(".", "app", groups=groups, dependency_groups=limit))
    if has_lock:
        uv(project, "lock")
    assert loaded(project).manifest.python.version is None
    assert loaded(project, groups=["all"]).manifest.python.version == "3.13"
    said = refusal_of(project, 'version = "3.12"', groups=["docs"])
    assert "dependency-groups.docs.requires-python: this asks for Python >=3.13" in said


@pytest.mark.parametrize("has_lock", [True, False])
def test_a_root_that_is_no_project_offers_its_members_extras_and_groups(project, server, has_lock):
    server.add_wheel("extra", "1")
    index = server.add_wheel("grouped", "1")
    root = f'[tool.uv]\nindex-url = "{index}"\nworkspace.members = ["a", "b"]'
    files = package("a", "a", extras={"x": ["extra"]})
    files |= package("b", "b", groups={"g": ["grouped"]})
    project.write(files=files | {"pyproject.toml": root})
    if has_lock:
        uv(project, "lock")
    chosen = loaded(project, extras=["x"], groups=["g"])
    if has_lock:
        assert chosen.requirements.locked.keys() == {"a", "b", "extra", "grouped"}
    else:
        extras = {name: table.extras for name, table in chosen.manifest.extensions.items()}
        assert extras == {"a": ("x",), "b": ()}
        assert "grouped" in [wanted.name for wanted in chosen.requirements.packages]
    assert "has no extra y" in refusal_of(project, extras=["y"])


def test_the_lock_says_what_needs_what(app):
    locked = loaded(app, extras=["train"], install=True).requirements.locked
    needs = {name: one.depends for name, one in locked.items() if one.depends}
    assert needs == {
        "app": ("direct", "forked", "tool", "trains"),
        "tool": ("base",),
        "trains": ("leaf",),
    }


@pytest.mark.parametrize(
    ("more", "table", "expected"),
    [
        ("", {"extras": ["trian"]}, r"4: python.project.extras: .* has no extra trian .*train"),
        ("", {"groups": ["docs"]}, r"4: python.project.groups: .* has no group docs"),
        ("", {"extras": ["train", "serve"]}, r"4: .* extra train and the extra serve conflict"),
        ('packages = ["base>1"]', {}, r"5: .*uv.lock has base 1 .*uv lock --upgrade-package base"),
        ('overrides = ["base==2"]', {}, r"5: .*uv.lock has base 1"),
        ('extensions.base.version = "2"', {}, r'5: .*version = "2", but uv.lock has base 1'),
        ('extensions.forked.rev = "other"', {}, r"5: .*uv.lock has forked at commit"),
        ('extensions.tool.path = "members/idle"', {}, r"5: .*tool from the folder members/tool"),
        ("extensions.direct.cuda = false", {}, r"5: .*only wheels of direct"),
    ],
)
def test_what_contradicts_the_project_is_refused_at_its_line(app, more, table, expected):
    (said,) = refusal_of(app, more, **table).splitlines()
    assert re.match(f"nixgen.toml:{expected}", said), said


def test_a_table_takes_its_source_from_the_lock(app):
    more = 'extensions.base.cuda = false\nextensions.forked.rev = "main"'
    tables = loaded(app, more).manifest.extensions
    assert (tables["base"].version, tables["forked"].git[-10:]) == ("1", "forked.git")


def test_only_a_change_to_its_own_packages_changes_a_choice(app, server):
    def inputs():
        return [inputs_of(loaded(app, extras=[extra])) for extra in ("train", "serve")]

    before = inputs()
    lock = app.root / "uv.lock"
    lock.write_bytes(b"\xef\xbb\xbf" + lock.read_bytes().replace(b"\n", b"\r\n"))
    assert inputs() == before
    check_uv_lock(loaded(app))

    lock.write_bytes(lock.read_bytes()[3:])
    server.add_wheel("serves", "2")
    app.edit('["serves"]', '["serves>1"]', "pyproject.toml")
    app.edit("[tool.uv]", '[tool.uv]\noverride-dependencies = ["serves==2"]', "pyproject.toml")
    uv(app, "lock", "--refresh")
    train, serve = inputs()
    assert (train == before[0], serve == before[1]) == (True, False)


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("pyproject.toml", '["lints"]', '["lints", "leaf"]'),
        ("pyproject.toml", '"main"', '"other"'),
        ("pyproject.toml", "/index", "/another"),
        ("members/idle/pyproject.toml", "dependencies = []", 'dependencies = ["leaf"]'),
    ],
)
def test_a_lock_that_is_out_of_date_is_refused(app, name, old, new):
    assert refusal_of(app.edit(old, new, name)).startswith("uv.lock: this is out of date")


@pytest.mark.parametrize("locks_again", [False, True])
def test_preview_features_leave_it_up_to_date_until_a_requirement_changes(app, locks_again):
    app.edit("[tool.uv]", "[tool.uv]\npreview = true", "pyproject.toml")
    if locks_again:
        uv(app, "lock", "--refresh")
    check_uv_lock(loaded(app))
    app.edit('["lints"]', '["lints", "leaf"]', "pyproject.toml")
    assert refusal_of(app).startswith("uv.lock: this is out of date")


def test_without_requires_python_its_authors_python_does_not_outdate_it(project):
    project.write(files={"pyproject.toml": 'project = { name = "app", version = "1" }'})
    uv(project, "lock")
    check_uv_lock(loaded(project, 'version = "3.99"'))


def test_its_authors_own_settings_do_not_outdate_it_but_the_projects_do(project):
    project.write(files=package(".", "app"))
    options = ("--exclude-newer=7 days", "--resolution=lowest", "--prerelease=allow")
    uv(project, "lock", *options, "--exclude-newer-package=six=2026-01-01")
    check_uv_lock(loaded(project))
    project.write(files=package(".", "app", exclude_newer="7 days", resolution="lowest"))
    check_uv_lock(loaded(project))
    project.edit("7 days", "9 days", "pyproject.toml")
    assert refusal_of(project).startswith("uv.lock: this is out of date")


def test_its_authors_time_zone_and_upgrades_do_not_outdate_it(project):
    dates = {"exclude_newer": "2025-06-01", "exclude_newer_package": {"A_b": "2025-07-01"}}
    project.write(files=package(".", "app", upgrade=True, upgrade_package=["six"], **dates))
    uv(project, "lock", TZ="PST8")
    check_uv_lock(loaded(project))
    project.edit("2025-06-01", "2025-05-31", "pyproject.toml")
    assert refusal_of(project).startswith("uv.lock: this is out of date")


@pytest.mark.parametrize(
    "settings",
    [
        {"find_links": ["flat"], "no_index": True},
        {
            "index": [{"name": "flat", "url": "./flat", "format": "flat"}],
            "sources": {"far": {"index": "flat"}},
        },
    ],
)
def test_a_lock_with_a_local_index_is_up_to_date_in_any_clone(project, server, tmp_path, settings):
    server.add_wheel("far", "1", index="flat")
    shutil.copytree(server.folder / "flat/far", project.root / "flat")
    (project.root / "flat/index.html").unlink(missing_ok=True)
    uv(project.write(files=package(".", "app", "far", **settings)), "lock")
    clone = project.copy_to(tmp_path / "a clone")
    check_uv_lock(loaded(clone))
    (clone.root / "flat").rename(clone.root / "moved")
    clone.edit(
        *(("./flat", "./moved") if "index" in settings else ("flat", "moved")), "pyproject.toml"
    )
    assert refusal_of(clone).startswith("uv.lock: this is out of date")


def test_the_check_needs_no_build_no_network_and_no_other_python(app, server):
    setup = "from setuptools import setup\nimport torch\n"
    listed = (app.root / "members/tool/pyproject.toml").read_text()
    dynamic = listed.replace('dependencies = ["base"]', 'dynamic = ["dependencies"]')
    app.write(files={"members/tool/pyproject.toml": dynamic, "members/tool/setup.py": setup})
    app.edit("[tool.uv]", '[tool.uv]\nrequired-version = "==0.1"', "pyproject.toml")
    for name in ("pyproject.toml", "uv.lock"):
        app.edit(">=3.11", ">=3.14", name)
    shutil.rmtree(app.root / "members/idle")
    project, before, asked = loaded(app), app.snapshot(), len(server.asked)
    check_uv_lock(project)
    assert project.manifest.python.version == "3.14"
    assert (app.snapshot(), len(server.asked)) == (before, asked)


def test_a_file_without_a_hash_is_not_downloaded_to_read_the_lock(app):
    lock = app.root / "uv.lock"
    lock.write_text(re.sub(r'(url = "[^"]*/index/[^"]*"), hash = "[^"]*"', r"\1", lock.read_text()))
    assert {file.sha256 for file in loaded(app).requirements.locked["base"].pin.files} == {None}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", "uv.lock: this is not a lock that uv can read"),
        ("version = [", "uv.lock: this is not a lock that uv can read"),
        (
            'version = 99\nrequires-python = ">=3.11"',
            "uv.lock: this is not a lock that uv can read",
        ),
        ("version = 1\n<<<<<<< HEAD\n", "uv.lock:2: git has left a conflict here"),
    ],
)
def test_a_damaged_lock_is_refused(app, text, expected):
    assert refusal_of(app.write(files={"uv.lock": text})).startswith(expected)


def test_a_member_that_is_not_checked_out_is_refused(app):
    shutil.rmtree(app.root / "members/tool")
    assert "git submodule update" in refusal_of(app)


def test_a_lock_above_the_manifest_is_refused(app):
    said = refusal_of(Project(app.root / "members/tool"))
    assert said.startswith("../../uv.lock: this lock is outside")


def test_a_lock_for_other_platforms_is_refused(app):
    app.edit("[tool.uv]", "[tool.uv]\nenvironments = [\"os_name == 'nt'\"]", "pyproject.toml")
    uv(app, "lock")
    assert "this lock is not for Python 3.12" in refusal_of(app)


def test_a_cache_that_cannot_be_written_is_done_without(app, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(app.root / "uv.lock"))
    assert loaded(app).requirements.locked.keys() == ALWAYS
