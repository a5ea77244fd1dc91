"""`add` and `remove` change the manifest together with the lock, or change nothing."""

import signal
import stat
import subprocess
import threading
import time
import tomllib

import pytest

from support.interruptions import contents
from support.pyprojects import START
from support.servers import FileServer
from support.uv_projects import manifest_for, package, uv


@pytest.fixture
def server(tmp_path):
    """One for each test, so that uv's cache does not answer in its place."""
    with FileServer(tmp_path / "served") as running:
        yield running


@pytest.fixture
def indexed(locked, server):
    server.add_wheel("needed", "1.0")
    server.add_wheel("other", "1.0")
    index = server.add_wheel("tool", "1.0", requires=["needed"])
    locked.write(f'{START}indexes = ["{index}"]  # ours\n').nixgen("lock")
    return locked


def test_the_file_keeps_its_link_its_mode_and_its_line_ends(indexed):
    manifest, target = indexed.root / "nixgen.toml", indexed.root / "real.toml"
    saved = b"\xef\xbb\xbf" + manifest.read_bytes().replace(b"\n", b"\r\n")
    target.write_bytes(saved)
    target.chmod(0o660)
    manifest.unlink()
    manifest.symlink_to(target.name)
    indexed.nixgen("add", "tool", "needed")
    assert target.read_bytes() == saved + b'packages = ["tool", "needed"]\r\n'
    assert manifest.is_symlink()
    assert stat.S_IMODE(target.stat().st_mode) == 0o660
    indexed.nixgen("lock", "--check")

    assert "stays in the image, as tool needs it" in indexed.nixgen("remove", "needed").stderr
    assert "but tool needs it" in indexed.nixgen("remove", "needed", status=2).stderr
    indexed.nixgen("remove", "Tool")
    assert target.read_bytes() == saved + b"packages = []\r\n"
    assert set(indexed.versions) == {"pip"}


def test_a_system_package_comes_and_goes(locked):
    def has_jq():
        return '"jq"' in (locked.root / "nixgen.lock").read_text()

    locked.nixgen("add", "--system", "jq=1.7.1")
    assert has_jq()
    assert "but jq needs it" in locked.nixgen("remove", "--system", "oniguruma", status=2).stderr
    locked.nixgen("remove", "--system", "jq")
    assert not has_jq()


def test_a_variant_gains_and_loses_packages_alone(indexed):
    indexed.edit("# ours", '\npackages = ["other"]\n[variants.dev]').nixgen("lock")
    indexed.nixgen("add", "--variant", "dev", "tool")
    indexed.nixgen("remove", "--variant", "dev", "other")
    variants = tomllib.loads((indexed.root / "nixgen.lock").read_text())["variants"]
    images = {name: one["platforms"]["x86_64-linux"] for name, one in variants.items()}
    assert {name: set(image["python"]["packages"]) for name, image in images.items()} == {
        "default": {"pip", "other"},
        "dev": {"pip", "tool", "needed"},
    }


def test_uvs_files_are_left_to_uv(indexed, server):
    index = f"{server.url}/index"
    indexed.write(manifest_for(), package(".", "app", "tool", index=[{"url": index}]))
    uv(indexed, "lock")
    before = (indexed.root / "uv.lock").read_bytes()
    assert "`uv add`" in indexed.nixgen("add", "other").stderr
    assert "other" in indexed.versions
    assert "`uv remove tool`" in indexed.nixgen("remove", "tool", status=2).stderr
    assert "but tool needs it" in indexed.nixgen("remove", "needed", status=2).stderr
    assert (indexed.root / "uv.lock").read_bytes() == before


def test_a_failed_lock_changes_nothing(indexed):
    before = contents(indexed)
    report = indexed.nixgen("add", "other", "tool==9", status=2).stderr
    assert "nixgen add: python.packages: these requirements cannot be met" in report
    assert contents(indexed) == before


def test_a_failure_to_write_puts_the_manifest_back(project):
    project.write('name = "a"\nimage.builder = "direct"', {"nix/default.nix": "mine"})
    before = contents(project)
    assert "needs this name" in project.nixgen("add", "--system", "jq", status=2).stderr
    assert contents(project) == before


def started(project, server, *arguments):
    """A command that waits for the index, until the returned event is set."""
    gate = server.held["/index/tool/"] = threading.Event()
    server.asked.clear()
    process = subprocess.Popen([*project.command, *arguments], cwd=project.root)
    while "/index/tool/" not in server.asked:
        assert process.poll() is None
        time.sleep(0.02)
    return process, gate


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_lock_changes_nothing(indexed, server, number):
    before = contents(indexed)
    process, gate = started(indexed, server, "add", "tool")
    process.send_signal(number)
    assert process.wait() in (128 + number, -number)
    gate.set()
    assert contents(indexed) == before


def test_an_edit_made_meanwhile_is_kept(indexed, server):
    process, gate = started(indexed, server, "add", "tool")
    indexed.edit("# ours", '\npackages = ["other"]')
    gate.set()
    assert process.wait() == 0
    assert set(indexed.versions) == {"pip", "other", "tool", "needed"}
    indexed.nixgen("lock", "--check")
