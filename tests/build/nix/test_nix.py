"""Finding a Nix to run, and a store that it can use."""

import hashlib
import secrets

import pytest

from nixgen.nix import portable
from support.nixes import NIX_NEWEST


def test_targets_and_arguments_for_nix(minimal, tmp_path):
    project = minimal.copy_to(tmp_path)
    result = project.nixgen("build", "env", "--", "--option", "sandbox", "false")
    assert result.stdout == f"{project.store_path('env')}\n"
    assert "without a sandbox, as it was turned off" in result.stderr
    assert "cuda: there is no such target" in project.nixgen("build", "cuda", status=2).stderr
    refused = project.nixgen("build", "--", "--nonsense", status=1)
    assert "unrecognised flag '--nonsense'" in refused.stderr


@pytest.mark.internet
def test_the_real_nix_portable_gives_the_same_digest(minimal, tmp_path, monkeypatch):
    monkeypatch.delenv("NIXGEN_MIRROR_NIX_PORTABLE")
    program = portable.downloaded_nix_portable()
    result = minimal.copy_to(tmp_path / "project").nixgen(
        "build", NIXGEN_NIX=program, NP_LOCATION=tmp_path
    )
    assert result.stdout == f"{minimal.image.digest}\n"


def test_nixgen_drives_the_newest_nix_through_a_sandboxed_build(minimal, tmp_path):
    # So that no store has this image yet.
    text = secrets.token_hex(8)
    project = minimal.copy_to(tmp_path / "project").write(
        'name = "minimal"\nimage.files."/new" = "new"', {"new": text}
    )
    chosen = {"NIXGEN_NIX": NIX_NEWEST.program}
    project.nixgen("lock", **chosen)
    assert "other steps" in project.nixgen("build", "--dry-run", **chosen).stdout
    assert "without a sandbox" not in project.nixgen("build", **chosen).stderr
    assert project.image.files["/new"][-1] == hashlib.sha256(text.encode()).hexdigest()
    assert project.nixgen("build", "--dry-run", **chosen).stdout == "Nothing to do\n"
    assert project.nixgen("run", "echo", "ran", **chosen).stdout == "ran\n"
