"""Sources behind a login are fetched as the user, and the login stays out of everything."""

import secrets

import pytest

from nixgen.net.credentials import Logins
from nixgen.net.download import DownloadError, download
from support.logins import PASSWORD, SPELLINGS, assert_nowhere, with_login
from support.nixes import NIX_2_26


def test_a_site_mirror_with_a_password(project, private):
    mark = secrets.token_hex(8)
    private.add("data/mark.txt", mark)
    project.write(
        'name = "a"\nimage.builder = "direct"\nimage.files."/m".url = "mirror://site/mark.txt"'
    )
    user = {
        "NIXGEN_MIRROR_SITE": with_login(f"{private.url}/data"),
        "NIXGEN_NIX": NIX_2_26.program,
    }
    runs = [project.nixgen("lock", **user)]
    runs.append(project.nixgen("build", XDG_CACHE_HOME=private.folder / "cache", **user))
    assert "/m" in project.image.files
    runs.append(project.edit("mark.txt", "missing").nixgen("lock", status=2, **user))
    assert_nowhere(project.root, texts=[run.stdout + run.stderr for run in runs])


def test_a_repository_over_ssh(project, server, tmp_path):
    """A stand-in for ssh runs git's command on this machine."""
    server.commit("over-ssh", {"mark": secrets.token_hex(8)})
    address = f"git@example.org:{server.folder}/over-ssh.git"
    project.write(f'name = "a"\nimage.builder = "direct"\nimage.files."/code".git = "{address}"')
    user = {"GIT_SSH_COMMAND": "sh -c 'eval \"$2\"' -", "GIT_SSH_VARIANT": "simple"}
    project.nixgen("lock", **user)
    project.nixgen("build", XDG_CACHE_HOME=tmp_path / "cache", **user)
    assert "/code/mark" in project.image.files


def test_an_index_that_files_wheels_as_pypi_does_and_signs_its_links(project, server):
    server.add_wheel("signed", "1.0", index="staging")
    wheel = next(server.folder.glob("staging/signed/*.whl"))
    url = server.add(f"packages/ab/cd/{'e' * 60}/{wheel.name}", wheel.read_bytes())
    server.add("like-pypi/signed/index.html", f'<a href="{url}?token=SECRET">{wheel.name}</a>')
    project.write(f"""
        name = "a"
        python.packages = ["signed"]
        python.indexes = [{{ url = "{server.url}/like-pypi", packages = ["signed"] }}]
    """).nixgen("lock")
    assert project.lock["python"]["packages"]["signed"]["wheel"]["url"] == url


def test_netrc_is_read_and_a_damaged_one_is_not_quoted(private, project, tmp_path, monkeypatch):
    url = private.add("file", "content")
    with pytest.raises(DownloadError, match="Unauthorized"):
        download(url)
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    (tmp_path / "netrc").write_text(f"machine 127.0.0.1 login reader password {PASSWORD}")
    assert download(url).read_text() == "content"
    assert Logins().header_for("http://localhost/") is None

    (tmp_path / "netrc").write_text(f"machine 127.0.0.1 login reader {PASSWORD}")
    project.write(f'name = "a"\nimage.files."/f".url = "{url}"')
    errors = project.nixgen("lock", status=2).stderr
    assert "netrc:1: this is not netrc's format" in errors
    assert SPELLINGS[0] not in errors
