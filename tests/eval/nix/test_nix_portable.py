"""Starting nix-portable, which rewrites its folder and some variables each time."""

import os
import subprocess
import sys

import pytest

from nixgen.errors import NixgenError
from nixgen.nix import Nix, find_nix
from nixgen.nix.build import Run
from nixgen.nix.progress import Progress
from support.login_nodes import NIX_PORTABLE
from support.nixes import PROOT


@pytest.fixture(autouse=True)
def _nix_portable(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("NIXGEN_NIX", str(NIX_PORTABLE))
    monkeypatch.setenv("NIXGEN_STORE", str(tmp_path_factory.getbasetemp() / "portable"))


def test_several_commands_can_start_it_at_once_even_for_the_first_time():
    code = "from nixgen.nix import find_nix; print(find_nix().settings['store'])"
    started = [
        subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, text=True)
        for _ in range(3)
    ]
    stores = [process.communicate()[0] for process in started]
    assert stores == [f"{os.environ['NIXGEN_STORE']}/.nix-portable\n"] * 3


def test_nix_gets_the_users_certificates_and_nixgens_own_variables_stay(tmp_path, monkeypatch):
    (tmp_path / "site.crt").touch()
    monkeypatch.delenv("NIX_SSL_CERT_FILE", raising=False)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "site.crt"))
    before = dict(os.environ)
    assert find_nix().settings["ssl-cert-file"] == str(tmp_path / "site.crt")
    assert dict(os.environ) == before


def test_a_nix_that_is_killed_under_proot_has_not_succeeded():
    killed = (str(PROOT), "sh", "-c", "/bin/true; kill -9 $$")
    nix = Nix(killed, variables={"PROOT_NO_SECCOMP": "1"})
    with pytest.raises(NixgenError, match="ended without a result"):
        Run(nix, [], Progress([], {}, {})).nix_build(["."])
