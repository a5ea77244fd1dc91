"""An ordinary user with no Nix and no /nix, through the stand-in for nix-portable."""

import json
import os
import shutil
import subprocess

import pytest

from support.login_nodes import NIX_PORTABLE, login_node, on_login_node

# `cp` and `tar` restore the modes of folders with fchmodat2. Only root can empty these ones.
COPYING = """
[native.copying]
path = "copying"
script = '''
touch data/libdata.la
chmod 555 data
mkdir -p $out/share/unpacked
cp -r data $out/share/copied
tar -c data | tar -C $out/share/unpacked -xp
'''
"""
REPORT = 'echo "$SSL_CERT_FILE ${NIX_PATH-} ${NIX_CONF_DIR-} ${!NP_*} ${PATH#*:}"'


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("store")
    yield folder
    shutil.rmtree(folder)


def state_of(folder):
    """Changes with any write there, except to the store's paths and the links that keep them."""
    found = {}
    for inner, folders, files in os.walk(folder):
        folders[:] = [] if inner.endswith(("/nix/store", "/gcroots")) else folders
        for name in (".", *files):
            found[inner, name] = os.lstat(f"{inner}/{name}").st_ctime_ns
    return found


def start_ranks(project, store, cache):
    """Eight at once: half on a node that has user namespaces, and half on one that has none."""
    ranks = []
    for rank in range(8):
        there = on_login_node(project, store, namespaces=rank < 4, name=f"node{rank // 4}")
        command = [*there.command, "run", "bash", "-c", f"{REPORT}; exit {rank}"]
        variables = os.environ | {"XDG_CACHE_HOME": str(cache)}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        ranks.append(subprocess.Popen(command, cwd=project.root, env=variables, **pipes))
    outputs, logs = zip(*(rank.communicate() for rank in ranks), strict=True)
    assert [rank.returncode for rank in ranks] == [*range(8)], logs
    return outputs, logs


def test_eight_ranks_on_two_nodes_build_once_and_then_leave_the_store_alone(
    project, store, tmp_path, monkeypatch
):
    project.write('name = "ranks"\nimage.builder = "direct"').nixgen("lock")
    certificates = shutil.copy("/etc/ssl/certs/ca-certificates.crt", tmp_path / "site.crt")
    monkeypatch.setenv("SSL_CERT_FILE", str(certificates))
    monkeypatch.setenv("NIX_PATH", "mine")
    expected = (f"{certificates} mine   {os.environ['PATH']}\n",) * 8

    outputs, logs = start_ranks(project, store, tmp_path / "cache")
    assert outputs == expected
    assert sum("Installing base-tools" in log for log in logs) == 1

    before = state_of(store)
    assert start_ranks(project, store, tmp_path / "cache") == (expected, ("",) * 8)
    assert state_of(store) == before


def test_under_proot_the_quickstart_and_a_library_have_the_usual_digest(project, store, tmp_path):
    project.copy_example("quickstart").edit("[image]\n", f"{COPYING}\n[image]\nssh = true\n")
    project.write(files={"copying/data/file": "text"})
    usual = project.copy_to(tmp_path / "usual")
    usual.nixgen("lock")
    digest = usual.nixgen("build").stdout

    there = on_login_node(project, store, namespaces=False)
    there.nixgen("lock")
    assert there.lock == usual.lock
    assert there.nixgen("build").stdout == digest
    assert (store / ".nix-portable/conf/last_runtime").read_text() == "proot"
    assert project.image.folder.is_relative_to(store)
    script = "mkdir -m 555 a && cp -r a b && pdsh -V && python -Pc 'import saxpy'"
    assert "pdsh-2" in there.nixgen("run", "bash", "-c", script).stdout


def test_under_proot_a_clone_builds_without_nixgen(project, store):
    project.write(f'name = "alone"\nimage.builder = "direct"\n{COPYING}', {"copying/data/b": "b"})
    project.nixgen("lock")
    variables = [f"NP_LOCATION={store}", f"NP_GIT={shutil.which('git')}", "NP_RUNTIME=proot"]
    command = [*login_node(namespaces=False), "env", *variables, NIX_PORTABLE, "nix", "build"]
    built = subprocess.check_output([*command, "--json", ".#copying"], cwd=project.root, text=True)
    output = json.loads(built.splitlines()[-1])[0]["outputs"]["out"]
    assert (store / f".nix-portable{output}/share/copied/b").read_text() == "b"
