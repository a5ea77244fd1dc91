"""Finding a Nix to run, and a store that it can use."""

import pytest

from nixgen.nix import portable


def test_with_no_nix_at_all_the_error_says_how_to_get_one(minimal, path_without_nix):
    report = minimal.nixgen("build", status=1).stderr
    assert "there is no Nix here" in report
    assert "apt-get install nix-bin" in report


@pytest.mark.parametrize(
    ("script", "message"),
    [("echo 'nix (Nix) 2.3.16'", "needs 2.8 or later"), ("echo hello", "does not answer as Nix")],
)
def test_a_program_that_will_not_do_is_named(minimal, tmp_path, script, message):
    program = tmp_path / "nix"
    program.write_text(f"#!/bin/sh\n{script}\n")
    program.chmod(0o755)
    assert message in minimal.nixgen("build", status=1, NIXGEN_NIX=program).stderr


def test_targets_and_arguments_for_nix(minimal, tmp_path):
    project = minimal.copy_to(tmp_path)
    result = project.nixgen("build", "env", "--", "--option", "sandbox", "false")
    assert result.stdout == f"{project.store_path('env')}\n"
    assert "without a sandbox, as it was turned off" in result.stderr
    assert "cuda: there is no such target" in project.nixgen("build", "cuda", status=2).stderr
    assert "the build failed" in project.nixgen("build", "--", "--nonsense", status=1).stderr


@pytest.mark.internet
def test_the_real_nix_portable_gives_the_same_digest(minimal, tmp_path, monkeypatch):
    monkeypatch.delenv("NIXGEN_MIRROR_NIX_PORTABLE")
    program = portable.downloaded_nix_portable()
    result = minimal.copy_to(tmp_path / "project").nixgen(
        "build", NIXGEN_NIX=program, NP_LOCATION=tmp_path
    )
    assert result.stdout == f"{minimal.image.digest}\n"
