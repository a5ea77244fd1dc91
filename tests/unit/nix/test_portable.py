"""Which runtime nix-portable uses."""

import subprocess
import sys

import pytest

from nixgen.errors import NixgenError
from nixgen.nix.portable import portable_folder, portable_runtime, portable_variables
from support.nixes import WITHOUT_NAMESPACES


@pytest.fixture(autouse=True)
def _own_location(tmp_path, monkeypatch):
    monkeypatch.setenv("NP_LOCATION", str(tmp_path))


def test_the_variable_comes_before_the_recorded_choice_and_that_before_a_trial(monkeypatch):
    assert portable_runtime() == "nix"
    assert not portable_folder().exists()
    (portable_folder() / "conf").mkdir(parents=True)
    (portable_folder() / "conf/last_auto_runtime").write_text("bwrap")
    assert portable_runtime() == "bwrap"
    monkeypatch.setenv("NP_RUNTIME", "proot")
    assert portable_runtime() == "proot"


def test_a_host_without_user_namespaces_gets_proot_unless_its_bwrap_works(monkeypatch):
    code = "from nixgen.nix.portable import portable_runtime; print(portable_runtime())"
    command = [*WITHOUT_NAMESPACES, sys.executable, "-c", code]
    assert subprocess.check_output(command, text=True) == "proot\n"
    monkeypatch.setenv("NP_BWRAP", "true")
    assert subprocess.check_output(command, text=True) == "bwrap\n"
    # Another node, which has them, made the choice for this folder.
    (portable_folder() / "conf").mkdir(parents=True)
    (portable_folder() / "conf/last_auto_runtime").write_text("nix")
    assert subprocess.check_output(command, text=True) == "bwrap\n"


@pytest.mark.parametrize("name", ["my store", "a:b"])
def test_a_folder_that_nix_portable_would_split_is_refused(tmp_path, name):
    with pytest.raises(NixgenError, match="has a space or a colon"):
        portable_variables(portable_folder(str(tmp_path / name)), "nix")
