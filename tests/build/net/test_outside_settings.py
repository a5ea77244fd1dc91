"""The user's settings may say how to reach a source. They change no file of the project."""

import os
import secrets
import shutil

from support.projects import write_files
from support.servers import FileServer

TOKEN = f"tok{secrets.token_hex(8)}"


def requiring(project, lines):
    return project.edit("[python]\n", f"[python]\n{lines}\n")


def mirror_list(project):
    return (project.root / "nix/mirrors.nix").read_text()


def holding(project, text):
    return [path for path, (content, _) in project.snapshot().items() if text.encode() in content]


def wheel_of(project, name):
    return project.lock["python"]["packages"][name]["wheel"]["url"]


def test_a_private_index_in_pypis_layout_is_not_taken_for_pypi(
    locked_python, locked, server, stranger
):
    index = server.add_as_pypi("unique", "1.0", TOKEN, files_on=stranger)
    requiring(locked, f'packages = ["unique"]\nindexes = ["{index}"]').nixgen("lock")
    assert wheel_of(locked, "unique").startswith(f"{stranger.url}/")
    assert wheel_of(locked, "pip").startswith("mirror://pypi/")
    assert mirror_list(locked) == mirror_list(locked_python)

    unrelated = locked_python.copy_to(locked.root.parent / "unrelated")
    shutil.rmtree(unrelated.root / "nix")
    unrelated.nixgen("lock")
    assert mirror_list(unrelated) == mirror_list(locked_python)


def test_a_requirements_files_index_is_the_projects_own_whatever_uv_is_told(
    locked, server, stranger
):
    server.add_as_pypi("pip", "99", "own")
    index = server.add_as_pypi("mine", "1.0", "own")
    locked.write(files={"requirements.txt": f"--index-url {index}\nmine"})
    requiring(locked, 'requirements = ["requirements.txt"]')
    locked.nixgen("lock", UV_DEFAULT_INDEX=stranger.url)
    assert wheel_of(locked, "mine").startswith(f"{server.url}/own/packages/")
    assert stranger.asked == []


def test_a_users_mirror_of_pypi_serves_lock_and_build_and_is_written_nowhere(
    locked_python, locked, tmp_path
):
    with FileServer(tmp_path / "mirror", "reader:password") as mirror:
        mirror.add_as_pypi("pip", "99", TOKEN)
        index = mirror.add_as_pypi("mirrored", "1.0", TOKEN).replace("//", "//reader:password@")
        write_files(tmp_path, {"uv/uv.toml": f'[[index]]\nurl = "{index}"\ndefault = true'})
        user = {"XDG_CONFIG_HOME": tmp_path}
        requiring(locked, 'packages = ["mirrored"]').nixgen("lock", **user)
        assert wheel_of(locked, "mirrored").startswith("mirror://pypi/")
        assert mirror_list(locked) == mirror_list(locked_python)
        assert holding(locked, mirror.host) == []

        next(mirror.folder.glob(f"{TOKEN}/**/mirrored-*.whl")).rename(tmp_path / "away")
        errors = locked.nixgen("build", "python", status=1, **user).stderr
        assert f"cannot download {mirror.url}/" in errors and TOKEN not in errors
        mirror.add_as_pypi("mirrored", "1.0", TOKEN)
        locked.nixgen("build", "python", **user)
    assert locked.run_in_env("python", "-m", "mirrored") == TOKEN


def test_a_mirror_in_another_layout_is_refused_without_its_path(locked, stranger):
    stranger.add_wheel("pip", "99", index=TOKEN)
    before = requiring(locked, 'packages = ["pip"]').snapshot()
    errors = locked.nixgen("lock", status=2, UV_INDEX_URL=f"{stranger.url}/{TOKEN}").stderr
    assert f'indexes = [{{ url = "{stranger.url}/PATH" }}]' in errors
    assert TOKEN not in errors and locked.snapshot() == before


def test_a_mirror_may_be_a_folder_without_metadata_files_beside_find_links(
    locked, server, stranger
):
    stranger.add_as_pypi("pip", "99", "folder")
    stranger.add_as_pypi("filed", "1.0", "folder")
    index = (stranger.folder / "folder/simple").as_uri()
    stranger.add_as_pypi("linked", "1.0", "folder")
    links = server.add_wheel("linked", "1.0", index="links")
    requiring(locked, f'indexes = [{{ url = "{links}/linked/", flat = true }}]')
    requiring(locked, 'packages = ["filed", "linked"]').nixgen("lock", UV_DEFAULT_INDEX=index)
    assert wheel_of(locked, "linked").startswith(links)
    assert wheel_of(locked, "filed").startswith("mirror://pypi/")


def test_indexes_that_the_project_does_not_name_are_refused_before_any_is_asked(
    locked, stranger, tmp_path
):
    index = stranger.add_wheel("in-house", "1.0", index=TOKEN)
    write_files(tmp_path, {"uv/uv.toml": f'[pip]\nextra-index-url = ["{index}"]'})
    names = ("UV_EXTRA_INDEX_URL", "UV_INDEX", "UV_FIND_LINKS")
    user = dict.fromkeys(names, index) | {"XDG_CONFIG_HOME": tmp_path}
    errors = requiring(locked, 'packages = ["in-house"]').nixgen("lock", status=2, **user).stderr
    for place in (*names, "uv.toml"):
        assert f"{place}: this names a Python index on {stranger.host}" in errors
    assert TOKEN not in errors and stranger.asked == []

    requiring(locked, f'indexes = ["{stranger.url}/${{KEY}}"]')
    locked.nixgen("lock", KEY=TOKEN, NIXGEN_SEND_KEY=stranger.host, **user)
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


def test_variables_do_not_reach_the_mirror_list_and_what_they_left_is_removed(
    locked_python, locked
):
    variables = {
        f"NIXGEN_MIRROR_{name}": f"http://127.0.0.1:9/{TOKEN}" for name in ("PYPI", "CONDA_FORGE")
    }
    locked.nixgen("lock", **variables)
    assert mirror_list(locked) == mirror_list(locked_python)
    locked.write(files={"nix/mirrors.nix": f'{{ pypi = "http://127.0.0.1:9/{TOKEN}/"; }}'})
    locked.nixgen("lock", "--offline")
    assert mirror_list(locked) == mirror_list(locked_python)


def test_the_manifests_mirrors_serve_a_plain_nix_build_and_change_no_digest(
    locked, server, stranger
):
    stranger.add_as_pypi("pip", "99", TOKEN)
    index = stranger.add_as_pypi("teams", "1.0", TOKEN)
    table = f'[mirrors]\npypi = "{stranger.url}/{TOKEN}/packages"\npypi-index = "{index}"\n'
    requiring(locked, 'packages = ["teams"]').edit("[python]", f"{table}[python]").nixgen("lock")
    assert locked.run_in_env("python", "-m", "teams") == TOKEN

    lock, image = locked.lock, locked.store_path("default")
    locked.edit(f"{stranger.url}/{TOKEN}/packages", f"{server.url}/moved")
    assert "nix/mirrors.nix" in locked.nixgen("lock", "--check", status=1).stderr
    locked.nixgen("lock")
    assert f'pypi = "{server.url}/moved/";' in mirror_list(locked)
    assert (locked.lock, locked.store_path("default")) == (lock, image)


def test_the_manifests_conda_mirror_is_asked_and_its_token_not_shown(locked, stranger):
    locked.edit("[python]", f'mirrors.conda-forge = "{stranger.url}/t/${{KEY}}/channel"\n[python]')
    user = {"KEY": TOKEN, "NIXGEN_SEND_KEY": stranger.host}
    errors = locked.nixgen("lock", "--update", status=1, **user).stderr
    assert f"cannot read conda-forge at {stranger.url}" in errors and TOKEN not in errors
    assert all(path.startswith(f"/t/{TOKEN}/channel/") for path in stranger.asked)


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


def test_an_lfs_pointer_is_refused_only_where_it_would_be_installed(locked, server):
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'a' * 64}\nsize 9\n"
    setup = (
        "import setuptools as s; s.setup(name='big', packages=['big'], package_data={'': ['*']})"
    )
    files = {"setup.py": setup, "big/__init__.py": "", "tests/data.bin": pointer}
    files["big/weights.bin"] = pointer
    url, _ = server.commit("big", files)
    requiring(locked, f'packages = ["big @ git+{url}"]').nixgen("lock")
    errors = locked.nix_build(".#env", check=False).stderr
    assert "Git LFS pointers" in errors and "big/weights.bin" in errors
    assert "data.bin" not in errors
