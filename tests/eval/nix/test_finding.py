"""Which Nix is taken, and how nix-portable is downloaded."""

import hashlib

import pytest

from nixgen.errors import NixgenError
from nixgen.nix import find_nix, portable
from support.nixes import NIX_2_8
from support.projects import REPOSITORY

STAND_IN = REPOSITORY / "tests/stand_ins/nix-portable"


def test_nix_comes_before_nix_portable(path_without_nix, tmp_path):
    (path_without_nix / "nix-portable").symlink_to(STAND_IN)
    assert (find_nix().version, find_nix().store_root) == ((2, 26), tmp_path / ".nix-portable")
    (path_without_nix / "nix").symlink_to(NIX_2_8.program)
    assert find_nix().version == (2, 8)


def test_nix_portable_is_downloaded_and_taken_only_with_the_pinned_hash(
    path_without_nix, server, monkeypatch
):
    server.add(f"{portable.RELEASE}/nix-portable-x86_64", STAND_IN.read_bytes())
    monkeypatch.setenv("NIXGEN_MIRROR_NIX_PORTABLE", server.url)
    with pytest.raises(NixgenError, match=f"not {portable.SHA256}"):
        find_nix()
    monkeypatch.setattr(portable, "SHA256", hashlib.sha256(STAND_IN.read_bytes()).hexdigest())
    assert find_nix().version == (2, 26)


def test_lix_gets_the_commands_that_it_has(tmp_path, monkeypatch):
    """Nix 2.8 stands in for it: it too lacks `store info` and `config show`."""
    answer = """[ "$1" = --version ] && exec echo 'nix (Lix, like Nix) 2.93.0'"""
    (tmp_path / "nix").write_text(f'#!/bin/sh\n{answer}\nexec {NIX_2_8.program} "$@"\n')
    (tmp_path / "nix").chmod(0o755)
    monkeypatch.setenv("NIXGEN_NIX", str(tmp_path / "nix"))
    assert str(find_nix().store_root) == "/"
