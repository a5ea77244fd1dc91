"""The user's settings may say how to reach a source. They change no file of the project."""

import os
import secrets
import shutil

import pytest

from nixgen.manifest.project import load_project
from nixgen.resolve.sources.remote import Sources
from support.projects import Project, git, write_files
from support.servers import FileServer

BASE = 'name = "a"\nimage.builder = "direct"\n'
TOKEN = f"tok{secrets.token_hex(8)}"


@pytest.fixture(scope="module")
def original(module_project):
    module_project.write(f"{BASE}[python]\n").nixgen("lock")
    return module_project


@pytest.fixture
def locked(original, tmp_path):
    return original.copy_to(tmp_path / "project")


@pytest.fixture
def other(tmp_path):
    with FileServer(tmp_path / "other") as running:
        yield running


def requiring(project, lines):
    return project.edit("[python]\n", f"[python]\n{lines}\n")


def mirror_list(project):
    return (project.root / "nix/mirrors.nix").read_text()


def holding(project, text):
    return [path for path, (content, _) in project.snapshot().items() if text.encode() in content]


def wheel_of(project, name):
    return project.lock["python"]["packages"][name]["wheel"]["url"]


def test_a_private_index_in_pypis_layout_is_not_taken_for_pypi(original, locked, server, other):
    index = server.add_as_pypi("unique", "1.0", TOKEN, files_on=other)
    requiring(locked, f'packages = ["unique"]\nindexes = ["{index}"]').nixgen("lock")
    assert wheel_of(locked, "unique").startswith(f"{other.url}/")
    assert wheel_of(locked, "pip").startswith("mirror://pypi/")
    assert mirror_list(locked) == mirror_list(original)

    unrelated = original.copy_to(locked.root.parent / "unrelated")
    shutil.rmtree(unrelated.root / "nix")
    unrelated.nixgen("lock")
    assert mirror_list(unrelated) == mirror_list(original)


def test_a_requirements_files_index_is_the_projects_own_whatever_uv_is_told(locked, server, other):
    server.add_as_pypi("pip", "99", "own")
    index = server.add_as_pypi("mine", "1.0", "own")
    locked.write(files={"requirements.txt": f"--index-url {index}\nmine"})
    requiring(locked, 'requirements = ["requirements.txt"]')
    locked.nixgen("lock", UV_DEFAULT_INDEX=other.url)
    assert wheel_of(locked, "mine").startswith(f"{server.url}/own/packages/")
    assert other.asked == []


def test_a_users_mirror_of_pypi_serves_lock_and_build_and_is_written_nowhere(
    original, locked, tmp_path
):
    with FileServer(tmp_path / "mirror", "reader:password") as mirror:
        mirror.add_as_pypi("pip", "99", TOKEN)
        index = mirror.add_as_pypi("mirrored", "1.0", TOKEN).replace("//", "//reader:password@")
        write_files(tmp_path, {"uv/uv.toml": f'[[index]]\nurl = "{index}"\ndefault = true'})
        user = {"XDG_CONFIG_HOME": tmp_path}
        requiring(locked, 'packages = ["mirrored"]').nixgen("lock", **user)
        assert wheel_of(locked, "mirrored").startswith("mirror://pypi/")
        assert mirror_list(locked) == mirror_list(original)
        assert holding(locked, mirror.host) == []

        next(mirror.folder.glob(f"{TOKEN}/**/mirrored-*.whl")).rename(tmp_path / "away")
        errors = locked.nixgen("build", "python", status=1, **user).stderr
        assert f"cannot download {mirror.url}/" in errors and TOKEN not in errors
        mirror.add_as_pypi("mirrored", "1.0", TOKEN)
        locked.nixgen("build", "python", **user)
    assert locked.run_in_env("python", "-m", "mirrored") == TOKEN


def test_a_mirror_in_another_layout_is_refused_without_its_path(locked, other):
    other.add_wheel("pip", "99", index=TOKEN)
    before = requiring(locked, 'packages = ["pip"]').snapshot()
    errors = locked.nixgen("lock", status=2, UV_INDEX_URL=f"{other.url}/{TOKEN}").stderr
    assert f'indexes = [{{ url = "{other.url}/PATH" }}]' in errors
    assert TOKEN not in errors and locked.snapshot() == before


def test_a_mirror_may_be_a_folder_without_metadata_files_beside_find_links(locked, server, other):
    other.add_as_pypi("pip", "99", "folder")
    other.add_as_pypi("filed", "1.0", "folder")
    index = (other.folder / "folder/simple").as_uri()
    other.add_as_pypi("linked", "1.0", "folder")
    links = server.add_wheel("linked", "1.0", index="links")
    requiring(locked, f'indexes = [{{ url = "{links}/linked/", flat = true }}]')
    requiring(locked, 'packages = ["filed", "linked"]').nixgen("lock", UV_DEFAULT_INDEX=index)
    assert wheel_of(locked, "linked").startswith(links)
    assert wheel_of(locked, "filed").startswith("mirror://pypi/")


def test_indexes_that_the_project_does_not_name_are_refused_before_any_is_asked(
    locked, other, tmp_path
):
    index = other.add_wheel("in-house", "1.0", index=TOKEN)
    write_files(tmp_path, {"uv/uv.toml": f'[pip]\nextra-index-url = ["{index}"]'})
    names = ("UV_EXTRA_INDEX_URL", "UV_INDEX", "UV_FIND_LINKS")
    user = dict.fromkeys(names, index) | {"XDG_CONFIG_HOME": tmp_path}
    errors = requiring(locked, 'packages = ["in-house"]').nixgen("lock", status=2, **user).stderr
    for place in (*names, "uv.toml"):
        assert f"{place}: this names a Python index on {other.host}" in errors
    assert TOKEN not in errors and other.asked == []

    requiring(locked, f'indexes = ["{other.url}/${{KEY}}"]')
    locked.nixgen("lock", KEY=TOKEN, NIXGEN_SEND_KEY=other.host, **user)
    assert locked.versions["in-house"] == "1.0" and holding(locked, TOKEN) == []


def test_uvs_settings_choose_nothing_and_backends_see_none_of_the_users(locked, server, tmp_path):
    setup = """
        import os, setuptools
        seen = any("{}" in value for value in os.environ.values())
        setuptools.setup(name="{}", version="1.0", install_requires=["leaked"] * seen)
    """
    server.add_sdist("curious", "1.0", {"setup.py": setup.format(TOKEN, "curious")})
    for name, version in (("leaked", "1"), ("needed", "1"), ("needed", "2")):
        server.add_wheel(name, version)
    index = server.add_wheel("needy", "1.0", requires=["needed"])
    locked.write(files={"local/setup.py": setup.format(TOKEN, "local")})
    requiring(locked, f'packages = ["needy", "curious"]\nindexes = ["{index}"]')
    requiring(locked, 'extensions.local.path = "local"')
    settings = 'constraint-dependencies = ["needed<2"]\n[pip]\nno-deps = true'
    write_files(tmp_path, {"uv/uv.toml": settings, ".pydistutils.cfg": "[egg_info]\ntag_build=dev"})
    user = {"XDG_CONFIG_HOME": tmp_path, "XDG_CONFIG_DIRS": tmp_path, "HOME": tmp_path}
    proxy = {"http_proxy": f"http://me:{TOKEN}@127.0.0.1:9", "no_proxy": "127.0.0.1"}
    locked.nixgen("lock", ANY_NAME=TOKEN, UV_INDEX_OTHER_PASSWORD=TOKEN, **user, **proxy)
    found = {name: version for name, version in locked.versions.items() if name != "pip"}
    assert found == {"curious": "1.0", "local": "1.0", "needed": "2", "needy": "1.0"}


def test_keyring_still_gives_uv_a_password_from_the_users_variables(locked, tmp_path):
    write_files(tmp_path, {"bin/keyring": '#!/bin/sh\necho "$VAULT"'})
    (tmp_path / "bin/keyring").chmod(0o755)
    with FileServer(tmp_path / "served", f"reader:{TOKEN}") as private:
        index = private.add_wheel("guarded", "1.0")
        requiring(locked, f'packages = ["guarded"]\nindexes = [{{ name = "x", url = "{index}" }}]')
        user = {"UV_INDEX": f"x={index}", "UV_INDEX_X_USERNAME": "reader", "VAULT": TOKEN}
        path = f"{tmp_path}/bin:{os.environ['PATH']}"
        locked.nixgen("lock", UV_KEYRING_PROVIDER="subprocess", PATH=path, **user)
    assert locked.versions["guarded"] == "1.0"


def test_variables_do_not_reach_the_mirror_list_and_what_they_left_is_removed(original, locked):
    variables = {
        f"NIXGEN_MIRROR_{name}": f"http://127.0.0.1:9/{TOKEN}" for name in ("PYPI", "CONDA_FORGE")
    }
    locked.nixgen("lock", **variables)
    assert mirror_list(locked) == mirror_list(original)
    locked.write(files={"nix/mirrors.nix": f'{{ pypi = "http://127.0.0.1:9/{TOKEN}/"; }}'})
    locked.nixgen("lock", "--offline")
    assert mirror_list(locked) == mirror_list(original)


def test_the_manifests_mirrors_serve_a_plain_nix_build_and_change_no_digest(locked, server, other):
    other.add_as_pypi("pip", "99", TOKEN)
    index = other.add_as_pypi("teams", "1.0", TOKEN)
    table = f'[mirrors]\npypi = "{other.url}/{TOKEN}/packages"\npypi-index = "{index}"\n'
    requiring(locked, 'packages = ["teams"]').edit("[python]", f"{table}[python]").nixgen("lock")
    assert locked.run_in_env("python", "-m", "teams") == TOKEN

    lock, image = locked.lock, locked.store_path("default")
    locked.edit(f"{other.url}/{TOKEN}/packages", f"{server.url}/moved")
    assert "nix/mirrors.nix" in locked.nixgen("lock", "--check", status=1).stderr
    locked.nixgen("lock")
    assert f'pypi = "{server.url}/moved/";' in mirror_list(locked)
    assert (locked.lock, locked.store_path("default")) == (lock, image)


def test_the_manifests_conda_mirror_is_asked_and_its_token_not_shown(locked, other):
    locked.edit("[python]", f'mirrors.conda-forge = "{other.url}/t/${{KEY}}/channel"\n[python]')
    user = {"KEY": TOKEN, "NIXGEN_SEND_KEY": other.host}
    errors = locked.nixgen("lock", "--update", status=1, **user).stderr
    assert f"cannot read conda-forge at {other.url}" in errors and TOKEN not in errors
    assert all(path.startswith(f"/t/{TOKEN}/channel/") for path in other.asked)


def test_a_page_is_not_pinned_for_a_file(locked, server):
    page = "\n<!-- Sign in -->\n<!DOCTYPE html>\n<html>"
    entries = {
        "/weights": server.add("weights.bin", page),
        "/model.pt": server.add("download", page),
        "/model.safetensors": server.add("download.php", page),
        "/page": server.add("help.html", page),
        "/www/index.html": server.add("help.txt", page),
    }
    lines = "".join(f'image.files."{place}".url = "{url}"\n' for place, url in entries.items())
    errors = locked.edit("[python]", f"{lines}[python]").nixgen("lock", status=2).stderr
    refused = [line.split(":")[2] for line in errors.splitlines() if "a web page" in line]
    assert refused == ["3", "4", "5"]


def test_gits_settings_and_a_hooks_variables_change_no_tree(server, tmp_path, monkeypatch):
    _, inner = server.commit("inner", {"file": "inner"})
    modules = '[submodule "a.b"]\npath = sub\nurl = ../inner.git'
    server.commit("outer", {".gitattributes": "* filter=mine", "file": "x", ".gitmodules": modules})
    outer = server.folder / "outer.git"
    git(outer, "update-index", "--add", "--cacheinfo", f"160000,{inner},sub")
    git(outer, "commit", "--message=submodule")
    users = Project(tmp_path / "users").write(BASE)
    users.git("init")
    write_files(
        tmp_path,
        {
            "template/info/attributes": "* text eol=crlf",
            "settings": f"""
                [filter "mine"]
                smudge = tr a-z A-Z
                [init]
                templateDir = {tmp_path}/template
                [submodule "a.b"]
                update = none
            """,
        },
    )

    def pinned(name, **variables):
        with monkeypatch.context() as patch:
            for variable, value in {"XDG_CACHE_HOME": tmp_path / name, **variables}.items():
                patch.setenv(variable, str(value))
            sources = Sources(None, False, load_project(users.root).logins)
            source = sources.pin_git(f"{server.url}/outer.git", None, ())
            assert (sources.tree(source.url, source.commit) / "sub/file").read_text() == "inner"
            return source

    plain, before = pinned("plain"), users.snapshot()
    hook = {"GIT_DIR": users.root / ".git", "GIT_INDEX_FILE": users.root / ".git/index"}
    assert pinned("set", GIT_CONFIG_GLOBAL=tmp_path / "settings") == plain
    assert pinned("hook", **hook) == plain
    assert users.snapshot() == before


def test_an_lfs_pointer_is_refused_only_where_it_would_be_installed(locked, server):
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'a' * 64}\nsize 9\n"
    setup = (
        "import setuptools as s; s.setup(name='big', packages=['big'], package_data={'': ['*']})"
    )
    files = {"setup.py": setup, "big/__init__.py": "", "tests/data.bin": pointer}
    files["big/weights.bin"] = pointer
    url, _ = server.commit("big", files)
    requiring(locked, f'packages = ["big @ git+{url}"]').nixgen("lock")
    errors = locked.nix_build(".#big", check=False).stderr
    assert "Git LFS pointers" in errors and "big/weights.bin" in errors
    assert "data.bin" not in errors
