"""Sources behind a login are fetched as the user, and the login stays out of everything."""

import base64
import secrets
import subprocess
from pathlib import Path
from urllib.parse import quote

import pytest

from nixgen.net.credentials import Logins, without_credentials
from nixgen.net.download import DownloadError, download
from support.nixes import NIX_2_8, NIX_2_26
from support.servers import FileServer

PASSWORD = f"p@ss/{secrets.token_hex(12)}"
LOGIN = f"reader:{PASSWORD}"
SPELLINGS = [PASSWORD[5:], base64.b64encode(LOGIN.encode()).decode()]


@pytest.fixture
def private(tmp_path):
    with FileServer(tmp_path / "served", LOGIN) as running:
        yield running


def with_login(url):
    return url.replace("://", f"://reader:{quote(PASSWORD, safe='')}@")


def assert_nowhere(*places, texts):
    patterns = [word for spelling in SPELLINGS for word in ("-e", spelling)]
    found = subprocess.run(["grep", "-rlF", *patterns, *places], capture_output=True, text=True)
    assert (found.stdout, found.returncode) == ("", 1)
    assert not [text for text in texts for spelling in SPELLINGS if spelling in text]


@pytest.mark.heavy
def test_an_index_and_a_repository_with_a_password(project, private, server, tmp_path):
    mark = secrets.token_hex(8)
    index = private.add_wheel("secret", "1.0", files={"secret.py": f"print('{mark}')"})
    repository, _ = private.commit("code", {"mark": mark})
    project.write(f"""
        name = "private"
        python.packages = ["secret"]
        python.indexes = [{{ name = "my-team", url = "{index}", packages = ["secret"] }}]
        [image]
        builder = "direct"
        devel = false
        files."/code" = {{ git = "{repository}" }}
        files."/public" = {{ url = "{server.add(f"public-{mark}", mark)}" }}
    """)
    (tmp_path / "logins").write_text(with_login(private.url))
    user = {
        "UV_INDEX_MY_TEAM_USERNAME": "reader",
        "UV_INDEX_MY_TEAM_PASSWORD": PASSWORD,
        "NIXGEN_SEND_UV_INDEX_MY_TEAM_PASSWORD": private.host,
        "GIT_CONFIG_COUNT": 1,
        "GIT_CONFIG_KEY_0": "credential.helper",
        "GIT_CONFIG_VALUE_0": f"store --file={tmp_path}/logins",
    }
    runs = [project.nixgen("lock", **user)]
    assert "401" in project.nix_build(".#python", check=False).stderr
    assert "Give its host a login" in project.nixgen("build", "python", status=1).stderr

    # As on a colleague's machine, where nothing is left from the lock.
    cache = tmp_path / "cache"
    runs.append(project.nixgen("build", "--", "-L", XDG_CACHE_HOME=cache, **user))
    assert project.run_in_env("python", "-m", "secret") == mark
    assert "/code/mark" in project.image.files
    runs.append(project.nixgen("sbom", **user))

    # Every derivation and output that this test's mark reached, their logs, and the unpacked image.
    paths = NIX_2_8.run("path-info", "-r", "--derivation", ".", cwd=project.root).stdout.split()
    paths += NIX_2_8.run("path-info", "-r", ".", ".#env", cwd=project.root).stdout.split()
    names = (Path(path).name for path in paths if path.endswith(".drv"))
    logs = [log for n in names for log in Path("/nix/var/log/nix/drvs", n[:2]).glob(f"{n[2:]}*")]
    texts = [text for run in runs for text in (run.stdout, run.stderr)]
    texts.append(
        subprocess.run(["bzcat", "-f", *logs], capture_output=True).stdout.decode("latin-1")
    )
    for layer in ("remainder", "root", "files", "record"):
        blob = project.image.blob(project.image.layers[layer])
        texts.append(subprocess.check_output(["zstd", "-dcf", blob]).decode("latin-1"))
    assert_nowhere(project.root, cache, *(p for p in paths if "-layer-" not in p), texts=texts)


def test_a_site_mirror_with_a_password(project, private):
    mark = secrets.token_hex(8)
    private.add("data/mark.txt", mark)
    project.write(
        'name = "a"\nimage.builder = "direct"\nimage.files."/m".url = "mirror://site/mark.txt"'
    )
    user = {"NIXGEN_MIRROR_SITE": with_login(f"{private.url}/data"), "NIXGEN_NIX": NIX_2_26.program}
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


@pytest.mark.parametrize("password", ["ab/SECRET", "a[SECRET]b", "12/SECRET"])
def test_a_mirror_whose_password_is_not_escaped_is_refused_unquoted(project, password):
    mirror = {"NIXGEN_MIRROR_CONDA_FORGE": f"http://reader:{password}@127.0.0.1:9/channel"}
    errors = project.write('name = "a"').nixgen("lock", "--offline", status=2, **mirror).stderr
    assert "NIXGEN_MIRROR_CONDA_FORGE: this is not an address" in errors
    assert "SECRET" not in errors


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


def test_messages_lose_logins_and_conda_tokens():
    text = "see https://a:b@c@host/x@1 and (http://host:1/t/secret/channel) or ssh://git@host/y"
    assert without_credentials(text) == (
        "see https://host/x@1 and (http://host:1/channel) or ssh://git@host/y"
    )
