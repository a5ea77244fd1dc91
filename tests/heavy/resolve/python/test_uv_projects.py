"""A workspace's image, locking with and without a uv.lock, and the settings that decide builds."""

import json
import re
import shutil

import pytest
import tomlkit

from support.logins import LOGIN, assert_nowhere
from support.nixes import RELEASES
from support.servers import FileServer
from support.uv_projects import manifest_for, package, synced, uv, without_pip


@pytest.fixture
def index(tmp_path):
    with FileServer(tmp_path / "served") as running:
        yield running


def app(server, *dependencies, **settings):
    settings.setdefault("index", [{"url": f"{server.url}/index"}])
    return package(".", "app", *dependencies, **settings)


def tools_of(project, name):
    return set(project.lock["python"]["packages"][name]["build-requires"])


LISTING = """
import importlib.metadata as m, json, six, forked
print(json.dumps([{d.name: d.version for d in m.distributions()}, six.WHERE, forked.WHERE]))
"""


def test_a_workspace_runs_as_uv_would_sync_it(locked, server, podman):
    for name in ("forced", "held", "trains", "tests", "documents", "lints", "mine"):
        server.add_wheel(name, "1")
    server.add_wheel("forced", "2")
    index = server.add_wheel("common", "1", requires=["forced==1", "held", "six"])
    url, _ = server.commit("forked", package(".", "forked", "held"))
    files = package("packages/six", "six", extras={"more": ["mine"]}, version="0.5")
    files |= package(
        ".",
        "app",
        *("common", "six[more]", "forked", "idna"),
        extras={"train": ["trains"], "docs": ["documents"]},
        groups={"test": ["tests"], "dev": ["lints"]},
        workspace={"members": ["packages/*"]},
        sources={"six": {"workspace": True}, "forked": {"git": url, "branch": "main"}},
        override_dependencies=["forced==2"],
        index=[{"url": index}],
    )
    locked.write(manifest_for(extras=["train"], groups=["test"], install=True), files)
    uv(locked, "lock")
    server.add_wheel("held", "2")
    server.commit("forked", {"forked.py": "WHERE = 'a later commit'"})
    before = (locked.root / "uv.lock").read_bytes()

    printed = podman.run(locked.build_image(), "python", "-c", LISTING)
    versions, member, commit = json.loads(printed)
    assert without_pip(versions) == synced(locked, "--extra=train", "--group=test")
    assert {"app", "trains", "tests", "mine"} < versions.keys()
    assert (versions["forced"], versions["held"], member, commit) == ("2", "1", "packages/six", ".")
    assert locked.lock["python"]["packages"]["idna"]["wheel"]["url"].startswith("mirror://pypi/")
    assert (locked.root / "uv.lock").read_bytes() == before
    assert not (locked.root / ".venv").exists()


def test_the_manifests_packages_are_solved_around_the_pins(locked, index):
    index.add_wheel("held", "1", requires=["optional; extra == 'more'", "dropped"])
    index.add_wheel("optional", "1")
    files = app(index, "held", groups={"dev": ["optional"]}, exclude_dependencies=["dropped"])
    uv(locked.write(manifest_for(), files), "lock")
    index.add_wheel("optional", "2")
    index.add_wheel("held", "2")
    index.add_wheel("added", "1", requires=["held[more]"])
    index.add_wheel("added", "2", requires=["held>1"])
    locked.write(manifest_for('packages = ["added"]')).nixgen("lock")
    assert without_pip(locked.versions) == {"held": "1", "added": "1", "optional": "1"}

    said = locked.nixgen("lock", "--update", "held", status=2).stderr
    assert "uv lock --upgrade-package held" in said
    locked.nixgen("lock", "--update")
    assert locked.versions["held"] == "1"
    said = locked.edit('"added"', '"added>1"').nixgen("lock", status=2).stderr
    assert "nixgen.toml:5: python.packages: this conflicts with uv.lock, which has held 1" in said


def test_a_changed_uv_lock_stops_nixgen_and_nix(locked, index):
    index.add_wheel("held", "1")
    locked.write(manifest_for(), app(index, "held"))
    uv(locked, "lock")
    locked.nixgen("lock")
    image, file = locked.store_path("default"), locked.root / "uv.lock"
    file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    locked.nixgen("lock", "--check")
    assert locked.store_path("default") == image

    index.add_wheel("held", "2")
    locked.edit('["held"]', '["held>1"]', "pyproject.toml")
    for arguments in (["lock"], ["lock", "--check"]):
        assert "uv.lock: this is out of date" in locked.nixgen(*arguments, status=2).stderr
    uv(locked, "lock", "--refresh")
    said = locked.nixgen("lock", "--check", status=1).stderr
    assert "uv.lock has held 2, but the lock was made with held 1" in said
    assert "uv.lock changed" in locked.nix_build(check=False).stderr
    assert "held 1 -> 2" in locked.nixgen("lock").stdout.replace("→", "->")


def test_an_upgrade_for_one_variant_leaves_the_others_image_alone(locked, index):
    index.add_wheel("lints", "1")
    manifest = manifest_for('[variants.dev]\npython.project.groups = ["dev"]', install=True)
    uv(locked.write(manifest, app(index, groups={"dev": ["lints"]})), "lock")
    locked.nixgen("lock")
    before = [locked.store_path(target) for target in ("default", "image-dev")]
    index.add_wheel("lints", "2")
    uv(locked, "lock", "--upgrade-package=lints")
    locked.nixgen("lock")
    assert locked.store_path("default") == before[0]
    assert locked.store_path("image-dev") != before[1]


@pytest.mark.parametrize("has_lock", [True, False])
def test_no_index_supplies_a_member_that_only_another_package_needs(locked, index, has_lock):
    index.add_wheel("common", "9")
    index.add_wheel("added", "1", requires=["common>0.5"])
    index.add_wheel("loose", "1", requires=["common"])
    index.add_wheel("elsewhere", "1", requires=["common; os_name == 'nt'"])
    files = app(index, workspace={"members": ["common"]}) | package("common", "common")
    locked.write(files=files)
    if has_lock:
        uv(locked, "lock")
    for name in ("added", "loose"):
        said = locked.write(manifest_for(f'packages = ["{name}"]')).nixgen("lock", status=2).stderr
        assert "nixgen.toml:5: python.packages: this needs common, which would come from an" in said
    locked.edit("loose", "elsewhere").nixgen("lock")
    assert not any("/common/" in path for path in index.asked)


def test_the_authors_mirror_and_logins_stay_out_of_the_lock(locked, index, tmp_path):
    with FileServer(tmp_path / "private", LOGIN) as private:
        own = private.add_wheel("secret", "1")
        url, _ = private.commit("forked", package(".", "forked"))
        sources = {"secret": {"index": "own"}, "forked": {"git": url}}
        indexes = [{"name": "own", "url": own, "explicit": True}]
        files = app(index, "idna", "secret", "forked", index=indexes, sources=sources)
        locked.write(manifest_for(), files)
        user, password = LOGIN.split(":", 1)
        (tmp_path / ".netrc").write_text(f"machine 127.0.0.1 login {user} password {password}")
        uv(locked, "lock", NETRC=str(tmp_path / ".netrc"), HOME=str(tmp_path))
        file = locked.root / "uv.lock"
        file.write_text(re.sub(r"https://[^/]+", f"{index.url}/personal", file.read_text()))
        result = locked.nixgen("lock", NETRC=tmp_path / ".netrc", HOME=tmp_path)
    assert locked.lock["python"]["packages"]["idna"]["wheel"]["url"].startswith("mirror://pypi/")
    assert index.asked == []
    assert "personal" not in (locked.root / "nixgen.lock").read_text()
    assert_nowhere(locked.root / "nixgen.lock", locked.root / "nix", texts=[result.stderr])


@pytest.mark.parametrize("has_lock", [True, False])
def test_a_token_for_which_the_manifest_has_a_variable_stays_out(locked, index, has_lock):
    token = "t0kenABCDEF1234567890"
    url = index.add_wheel("secret", "1", index=f"{token}/simple")
    more = f'indexes = ["{url.replace(token, "${TOK}")}"]'
    locked.write(manifest_for(more), app(index, "secret", index=[{"url": url}]))
    if has_lock:
        uv(locked, "lock")
    locked.nixgen("lock", TOK=token, NIXGEN_SEND_TOK=index.url.partition("://")[2])
    assert locked.versions["secret"] == "1"
    holders = {file.name for file, (text, _) in locked.snapshot().items() if token.encode() in text}
    assert holders <= {"pyproject.toml", "uv.lock"}
    locked.nixgen("lock", "--check")


def test_a_clone_with_a_local_index_locks_and_notices_a_new_member(locked, index, tmp_path):
    index.add_wheel("far", "1")
    shutil.copytree(index.folder / "index/far", locked.root / "flat")
    flat = [{"name": "flat", "url": "./flat", "format": "flat", "explicit": True}]
    settings = {"sources": {"far": {"index": "flat"}}, "workspace": {"members": ["pk/*"]}}
    locked.write(manifest_for(), app(index, "far", index=flat, **settings) | package("pk/a", "a"))
    uv(locked, "lock")
    clone = locked.copy_to(tmp_path / "clone")
    clone.nixgen("lock")
    assert clone.versions["far"] == "1"
    clone.write(files=package("pk/c", "c"))
    for nix in RELEASES.values():
        assert "stale: pk/c/pyproject.toml" in clone.nix_build(nix=nix, check=False).stderr
    uv(clone, "lock")
    assert "pk/c/pyproject.toml is new" in clone.nixgen("lock", "--check", status=1).stderr
    clone.nixgen("lock")
    clone.store_path("default")


def test_nothing_of_nixgens_own_moves_a_pin(locked, index):
    index.add_wheel("torch", "2.1.0")
    index.add_wheel("numpy", "2.0.0")
    locked.write(
        'exclude-newer = "2025-06-01"\n' + manifest_for(), app(index, "torch", "numpy", "idna")
    )
    uv(locked, "lock")
    locked.nixgen("lock")
    assert without_pip(locked.versions) == synced(locked, "--no-install-project")
    assert locked.versions["numpy"] == "2.0.0"


def test_a_project_without_a_uv_lock_is_solved_with_its_settings(locked, index):
    for name in ("lowest", "forced", "trains", "mine", "apart", "forked", "common"):
        for version in "12":
            index.add_wheel(name, version)
    apart = index.add_wheel("apart", "1+own", index="own")
    url, _ = index.commit("forked", package(".", "forked", version="0.5"))
    files = package("m/common", "common", extras={"more": ["mine==2"]}, version="0.1")
    files |= package("virtual", "virtual", "forced==1", package=False)
    files |= app(
        index,
        *("lowest>=1", "common[more]", "virtual", "forked", "apart"),
        groups={"train": ["trains==2"]},
        default_groups=["train"],
        workspace={"members": ["m/*"]},
        sources={
            "common": {"workspace": True},
            "virtual": {"path": "virtual"},
            "forked": {"git": url},
            "apart": {"index": "own"},
        },
        index=[{"url": f"{index.url}/index"}, {"name": "own", "url": apart, "explicit": True}],
        override_dependencies=["forced==2", "forked>0"],
        resolution="lowest-direct",
    )
    locked.write(manifest_for(install=True), files).nixgen("lock")
    assert not (locked.root / "uv.lock").exists()
    uv(locked, "lock")
    assert without_pip(locked.versions) == synced(locked, "--group=train")
    assert int(locked.versions["pip"].partition(".")[0]) > 24

    (locked.root / "uv.lock").unlink()
    locked.edit("lowest-direct", "highest", "pyproject.toml").nixgen("lock")
    assert locked.versions["lowest"] == "2"
    index.add_wheel("lowest", "3")
    locked.edit("trains==2", "trains==1", "pyproject.toml").nixgen("lock", UV_NO_CACHE=1)
    assert (locked.versions["lowest"], locked.versions["trains"]) == ("2", "1")


RECORDING_BACKEND = """
import importlib.metadata, os, pathlib
from flit_core import buildapi

def build_wheel(folder, config_settings=None, metadata_directory=None):
    tools = {one.name: one.version for one in importlib.metadata.distributions()}
    seen = [os.environ["SWITCH"], config_settings, tools["matched"], tools["limited"]]
    pathlib.Path("built.py").write_text(f"print({seen!r})")
    return buildapi.build_wheel(folder)
"""


@pytest.mark.parametrize("has_lock", [True, False])
def test_the_build_settings_decide_the_builds(locked, index, has_lock):
    for name in ("matched", "limited", "imported", "unrelated"):
        for version in "12":
            index.add_wheel(name, version, files={f"{name}.py": ""})
    index.add_wheel("built", "1")
    document = tomlkit.parse(package(".", "built", "unrelated==9")["pyproject.toml"])
    document["build-system"] |= {"build-backend": "backend", "backend-path": ["."]}
    source = {"pyproject.toml": document.as_string(), "backend.py": RECORDING_BACKEND}
    index.add_sdist("built", "1", source | {"built.py": ""})
    index.add_sdist(
        "open",
        "1",
        {"setup.py": "import imported, setuptools\nsetuptools.setup(name='open', version='1')"},
    )
    files = app(
        index,
        *("built", "open", "matched==1", "imported==1", "unrelated"),
        no_binary_package=["built"],
        no_build_isolation_package=["open"],
        extra_build_dependencies={
            "built": [{"requirement": "matched", "match-runtime": True}, "limited"]
        },
        extra_build_variables={"built": {"SWITCH": "on"}},
        config_settings_package={"built": {"mode": "fast"}},
        build_constraint_dependencies=["limited<2"],
        dependency_metadata=[{"name": name, "version": "1"} for name in ("built", "open")],
    )
    locked.write(manifest_for(), files)
    if has_lock:
        uv(locked, "lock")
    locked.nixgen("lock")
    assert locked.run_in_env("python", "-c", "import built") == "['on', {'mode': 'fast'}, '1', '1']"
    assert "imported==1" in tools_of(locked, "open")
    assert "unrelated==2" not in tools_of(locked, "open")

    locked.edit("matched==1", "matched==2", "pyproject.toml")
    if has_lock:
        uv(locked, "lock")
    locked.nixgen("lock")
    assert "matched==2" in tools_of(locked, "built")


def test_a_build_gets_the_locked_torch_from_its_own_index(locked, index):
    index.add_wheel("helper", "1")
    index.add_wheel("torch", "2.9.0")
    index.add_wheel("kit", "1", requires=["part; extra == 'parts'"])
    index.add_wheel("part", "1")
    own = index.add_wheel("torch", "2.8.0+cpu", requires=["helper==5", "kit[parts]"], index="own")
    setup = "import torch, setuptools\nsetuptools.setup(name='kernels', version='1')"
    index.add_sdist("kernels", "1", {"setup.py": setup})
    files = app(
        index,
        *("torch", "kernels"),
        sources={"torch": {"index": "own"}},
        index=[{"url": f"{index.url}/index"}, {"name": "own", "url": own, "explicit": True}],
        override_dependencies=["helper==1"],
        dependency_metadata=[{"name": "kernels", "requires-dist": ["torch"]}],
    )
    locked.write(manifest_for('extensions.kernels.env.FAST = "1"'), files)
    uv(locked, "lock")
    locked.nixgen("lock")
    assert {"torch==2.8.0+cpu", "helper==1", "part==1"} < tools_of(locked, "kernels")


def test_a_setup_py_that_requires_more_than_uv_locked_is_refused(locked, index):
    index.add_wheel("held", "1")
    setup = "from setuptools import setup\nsetup(name='lib', version='1', install_requires=[])"
    files = app(index, "lib", sources={"lib": {"path": "lib"}}) | {"lib/setup.py": setup}
    locked.write(manifest_for(), files)
    uv(locked, "lock")
    shutil.rmtree(locked.root / "lib/lib.egg-info", ignore_errors=True)
    locked.nixgen("lock")
    said = locked.edit("[]", "['held']", "lib/setup.py").nixgen("lock", status=2).stderr
    assert "uv.lock: this is out of date, as lib now requires held" in said


def test_local_wheels_are_held_to_their_hashes(locked, index):
    for name, tag in (("one", "py3-none-any"), ("two", "py3-none-any"), ("two", "py3-none-win32")):
        index.add_wheel(name, "1", tag=tag, files={f"{name}.py": ""})
    files = {f"wheels/{file.name}": file.read_bytes() for file in index.folder.rglob("*.whl")}
    sources = {"one": {"path": "wheels/one-1-py3-none-any.whl"}}
    files |= app(index, "one", "two", sources=sources, find_links=["wheels"], index=[])
    locked.write(manifest_for(), files)
    uv(locked, "lock")
    locked.nixgen("lock")
    locked.run_in_env("python", "-c", "import one, two")

    index.add_wheel("one", "1", files={"one.py": "changed = True"})
    shutil.copy(next(index.folder.rglob("one-*.whl")), locked.root / "wheels")
    assert "uv.lock: " in locked.nixgen("lock", status=2).stderr


def test_the_project_and_its_members_are_editable_and_a_vendor_folder_has_them(locked, index):
    index.add_wheel("held", "1")
    files = package("m/tool", "tool", "held") | package("m/idle", "idle")
    sources, members = {"tool": {"workspace": True}}, {"members": ["m/*"]}
    files |= app(index, "tool", sources=sources, workspace=members)
    locked.write(manifest_for(install=True), files)
    uv(locked, "lock")
    locked.nixgen("lock")
    locked.write(files={"app.py": "WHERE = 'edited'", "m/tool/tool.py": "WHERE = 'too'"})
    code = "import app, tool; print(app.WHERE, tool.WHERE)"
    assert locked.nixgen("run", "python", "-c", code).stdout == "edited too\n"

    locked.write(manifest_for()).nixgen("lock")
    vendor = locked.root.parent / "vendor"
    locked.nixgen("vendor", str(vendor))
    locked.nixgen("-C", str(vendor / "project"), "lock", "--check")
