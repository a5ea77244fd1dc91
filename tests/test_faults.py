"""Servers that fail, and archives that reach outside their folder."""

import io
import tarfile
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from nixgen.net.download import DownloadError, download
from nixgen.overlays.steps.lib.archives import unpack
from nixgen.overlays.steps.lib.step import BuildError
from support.faults import FAULTS, faulty_server
from support.projects import REPOSITORY, Project

BASE = 'name = "a"\nimage.builder = "direct"\n'


def with_each_fault(attempt, faults=FAULTS, **behaviour):
    """Side by side, as most of the time is spent waiting."""

    def one(fault):
        with faulty_server(fault, **behaviour) as (url, asked):
            attempt(fault, url, asked)

    with ThreadPoolExecutor(len(faults)) as pool:
        list(pool.map(one, faults))


@pytest.fixture(autouse=True)
def _impatient(monkeypatch):
    monkeypatch.setenv("NIXGEN_TIMEOUT", "1")


@pytest.fixture(scope="module")
def locked(module_project):
    module_project.write(f"{BASE}[python]\n").nixgen("lock", NIXGEN_TIMEOUT=60)
    return module_project


def test_a_download_is_tried_three_times_and_other_bytes_are_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))

    def attempt(fault, url, asked):
        with pytest.raises(DownloadError, match=f"cannot download {url}/six.whl: "):
            download(f"{url}/six.whl", "0" * 64)
        assert len(asked) == (1 if fault == "other bytes" else 3)

    with_each_fault(attempt)
    assert not any(path.is_file() for path in tmp_path.rglob("*"))


def test_a_download_that_fails_once_is_taken_whole_the_second_time():
    def attempt(_fault, url, asked):
        assert download(f"{url}/six.whl").read_bytes() == b"other bytes"
        assert len(asked) == 2

    with_each_fault(attempt, FAULTS[:-1], times=1)


@pytest.mark.heavy
@pytest.mark.parametrize("kind", ["python index", "wheel", "conda channel", "git repository"])
def test_lock_gives_up_naming_the_address_and_writes_nothing(locked, server, tmp_path, kind):
    def attempt(fault, url, asked):
        project, variables, named = locked.copy_to(tmp_path / fault), {}, ""
        if kind == "python index":
            index = f'indexes = [{{ url = "{url}/simple", packages = ["wanted"] }}]'
            project.edit("[python]", f'[python]\npackages = ["wanted"]\n{index}')
            # A page with no links is an index that lacks the package.
            named, url = "wanted", url * (fault != "other bytes")
        elif kind == "wheel":
            link = f'<a href="{url}/wanted-1-py3-none-any.whl#sha256={"0" * 64}">wanted</a>'
            page = server.add(f"{fault[:3]}/wanted/index.html", link)
            index = page.removesuffix("/wanted/index.html")
            project.edit("[python]", f'[python]\npackages = ["wanted"]\nindexes = ["{index}"]')
            named = "wanted"
            if fault in ("cuts off", "other bytes"):
                named, url = "damaged or cut off", index
        elif kind == "conda channel":
            project.edit("[python]", 'system.packages = ["jq"]\n[python]')
            variables = {"NIXGEN_MIRROR_CONDA_FORGE": url}
        else:
            project.edit("[python]", f'image.files."/a".git = "{url}/wanted.git"\n[python]')
            named = "wanted.git"
        before = project.snapshot()
        errors = project.nixgen("lock", status=(1, 2), **variables).stderr
        assert url in errors and named in errors, errors
        assert 1 <= len(asked) <= 60
        assert project.snapshot() == before

    with_each_fault(attempt)


@pytest.mark.heavy
def test_a_container_registry_that_fails_is_named(locked, tmp_path):
    recorded = (REPOSITORY / "examples/quickstart/nixgen.sum").read_bytes()
    project = Project(tmp_path / "project").write(files={"nixgen.sum": recorded})

    def attempt(_fault, url, asked):
        name = f"{url.removeprefix('http://')}/team/trainer:v1"
        assert name in project.nixgen("verify", name, status=1).stderr
        assert 1 <= len(asked) <= 30

    with_each_fault(attempt)


@pytest.mark.heavy
def test_a_push_to_a_registry_that_fails_ends_and_names_it(project):
    project.write(BASE).nixgen("lock", NIXGEN_TIMEOUT=60)
    project.nixgen("build", NIXGEN_TIMEOUT=60)

    def attempt(_fault, url, asked):
        name = f"{url.removeprefix('http://')}/team/trainer:v1"
        assert name in project.nixgen("push", name, status=1).stderr
        assert 1 <= len(asked) <= 200

    with_each_fault(attempt)


def test_a_build_takes_no_other_bytes_from_a_mirror(locked, server, tmp_path):
    project = locked.copy_to(tmp_path)
    url = server.add("data.txt", f"as locked for {tmp_path}")
    project.edit("[python]", f'image.files."/data".url = "{url}"\n[python]')
    project.nixgen("lock")
    server.add("data.txt", "changed since")
    errors = project.nixgen("build", status=1, XDG_CACHE_HOME=tmp_path / "cache").stderr
    assert f"cannot download {url}: its SHA-256 is" in errors
    assert "hash mismatch" in project.nix_build(check=False).stderr


def member(name, kind=tarfile.REGTYPE, target=""):
    header = tarfile.TarInfo(name)
    header.type, header.linkname = kind, target
    return header


@pytest.mark.parametrize(
    "members",
    [
        [member("../outside")],
        [member("a/../../outside")],
        [member("link", tarfile.SYMTYPE, ".."), member("link/outside")],
        [member("link", tarfile.LNKTYPE, "../kept"), member("link")],
        [member("device", tarfile.CHRTYPE)],
    ],
)
def test_a_tar_that_reaches_outside_is_refused(tmp_path, members):
    (tmp_path / "kept").write_text("kept")
    with tarfile.open(tmp_path / "source.tar", "w") as archive:
        for header in members:
            archive.addfile(header, io.BytesIO())
    (tmp_path / "folder").mkdir()
    with pytest.raises(BuildError, match=r"cannot unpack source\.tar"):
        unpack(tmp_path / "source.tar", tmp_path / "folder")
    assert {path.name for path in tmp_path.iterdir()} == {"kept", "source.tar", "folder"}
    assert (tmp_path / "kept").read_text() == "kept"


def test_absolute_and_climbing_names_stay_inside(tmp_path):
    with zipfile.ZipFile(tmp_path / "source.zip", "w") as zipped:
        zipped.writestr("../climbing", "")
        zipped.writestr(f"{tmp_path}/absolute", "")
    with tarfile.open(tmp_path / "source.tar", "w") as tar:
        tar.addfile(member(f"{tmp_path}/absolute"), io.BytesIO())
    for name in ("source.zip", "source.tar"):
        unpack(tmp_path / name, tmp_path / "folder")
    assert {path.name for path in tmp_path.iterdir()} == {"source.zip", "source.tar", "folder"}


def test_a_wheel_cannot_write_outside_its_store_path(locked, server, tmp_path):
    files = {f"{'../' * 12}{tmp_path}/outside": ""}
    index = server.add_wheel("climber", "1", files=files)
    project = locked.copy_to(tmp_path / "project")
    project.edit("[python]", f'[python]\npackages = ["climber"]\nindexes = ["{index}"]')
    project.nixgen("lock", NIXGEN_TIMEOUT=60)
    assert "outside" in project.nix_build(".#python", check=False).stderr
    assert not (tmp_path / "outside").exists()
