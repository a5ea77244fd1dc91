"""Which Nix is taken, and how nix-portable is downloaded."""

import hashlib
import shutil

import pytest
from attrs import evolve

from nixgen.errors import NixgenError
from nixgen.nix import find_nix, portable
from nixgen.pins import pinned_nix_portable
from nixgen.stack.platforms import HOST_PLATFORM
from support.examples import with_offline_flake
from support.login_nodes import NIX_PORTABLE
from support.nixes import NIX_2_8, NIX_NEWEST


@pytest.fixture
def path_without_nix(tmp_path, monkeypatch):
    """The only folder on PATH, with no Nix in it."""
    folder = tmp_path / "bin"
    folder.mkdir()
    for name in ("bash", "git", "readlink"):
        (folder / name).symlink_to(shutil.which(name))
    monkeypatch.delenv("NIXGEN_NIX")
    monkeypatch.setenv("PATH", str(folder))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("NP_LOCATION", str(tmp_path))
    return folder


def test_nix_comes_before_nix_portable(path_without_nix, tmp_path):
    (path_without_nix / "nix-portable").symlink_to(NIX_PORTABLE)
    assert (find_nix().version, find_nix().store_root) == ((2, 26), tmp_path / ".nix-portable")
    (path_without_nix / "nix").symlink_to(NIX_2_8.program)
    assert find_nix().version == (2, 8)


def test_nix_portable_is_downloaded_and_taken_only_with_the_pinned_hash(
    path_without_nix, server, monkeypatch
):
    pin = pinned_nix_portable(HOST_PLATFORM)
    server.add(f"{pin.release}/{pin.file}", NIX_PORTABLE.read_bytes())
    monkeypatch.setenv("NIXGEN_MIRROR_NIX_PORTABLE", server.url)
    with pytest.raises(NixgenError, match=f"not {pin.sha256}"):
        find_nix()
    stand_in = evolve(pin, sha256=hashlib.sha256(NIX_PORTABLE.read_bytes()).hexdigest())
    monkeypatch.setattr(portable, "pinned_nix_portable", lambda _: stand_in)
    assert find_nix().version == (2, 26)


def test_lix_gets_the_commands_that_it_has(tmp_path, monkeypatch):
    """Nix 2.8 stands in for it: it too lacks `store info` and `config show`."""
    answer = """[ "$1" = --version ] && exec echo 'nix (Lix, like Nix) 2.93.0'"""
    (tmp_path / "nix").write_text(f'#!/bin/sh\n{answer}\nexec {NIX_2_8.program} "$@"\n')
    (tmp_path / "nix").chmod(0o755)
    monkeypatch.setenv("NIXGEN_NIX", str(tmp_path / "nix"))
    assert str(find_nix().store_root) == "/"


def test_with_no_nix_at_all_the_error_says_how_to_get_one(project, path_without_nix):
    report = with_offline_flake(project).nixgen("build", status=1).stderr
    assert "there is no Nix here" in report
    assert "apt-get install nix-bin" in report


@pytest.mark.parametrize(
    ("script", "message"),
    [("echo 'nix (Nix) 2.3.16'", "needs 2.8 or later"), ("echo hello", "does not answer as Nix")],
)
def test_a_program_that_will_not_do_is_named(project, tmp_path, script, message):
    program = tmp_path / "nix"
    program.write_text(f"#!/bin/sh\n{script}\n")
    program.chmod(0o755)
    result = with_offline_flake(project).nixgen("build", status=1, NIXGEN_NIX=program)
    assert message in result.stderr


def test_the_newest_release_is_understood(monkeypatch):
    monkeypatch.setenv("NIXGEN_NIX", str(NIX_NEWEST.program))
    nix = find_nix()
    assert nix.version >= (2, 34)
    assert (str(nix.store_root), nix.settings["sandbox"]) == ("/", False)
