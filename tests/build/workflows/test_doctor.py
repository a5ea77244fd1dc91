"""`nixgen doctor` as a login node's user runs it. The driver's part is in cli/test_host.py."""

import json
import shutil
import subprocess

import pytest

from nixgen.host.mounts import Mount
from nixgen.nix import file_systems, find_nix
from nixgen.workflows.doctor import containers, storage
from support.login_nodes import login_node
from support.projects import NIXGEN, Project, write_files

# A stand-in for Lustre as an ordinary user sees it: each file has an attribute that must stay.
LUSTRE = """
    #include <errno.h>
    #include <string.h>
    #include <sys/types.h>
    ssize_t llistxattr(const char *path, char *list, size_t size) {
      if (size) memcpy(list, "lustre.lov", 11);
      return 11;
    }
    int lremovexattr(const char *path, const char *name) { errno = EACCES; return -1; }
    ssize_t listxattr(const char *, char *, size_t) __attribute__((alias("llistxattr")));
    int removexattr(const char *, const char *) __attribute__((alias("lremovexattr")));
"""


def lines_of(findings):
    return [" ".join(finding.values()).strip() for finding in findings]


def doctor(folder, *start, status=0, **env):
    """Without NIXGEN_NIX there is no Nix, and nothing else on PATH either."""
    variables = {"NIXGEN_NIX": "", "NIXGEN_STORE": folder / "store", "PATH": folder / "bin"} | env
    command = [*start, "env", *(f"{name}={value}" for name, value in variables.items()), *NIXGEN]
    result = Project(folder, command).nixgen("doctor", "--json", status=status)
    return "\n".join(lines_of(json.loads(result.stdout)))


def test_before_any_nix_it_names_the_runtime_and_the_store_and_installs_nothing(tmp_path):
    said = doctor(tmp_path, *login_node(namespaces=True))
    assert "note nix none, so a build will download nix-portable v012" in said
    assert "ok runtime nix, in a user namespace" in said
    assert f"ok store {tmp_path}/store/.nix-portable/nix/store, on " in said
    assert "note containers no runtime here `nixgen run` needs none" in said
    assert list(tmp_path.iterdir()) == []


def test_without_namespaces_it_names_the_cause_and_what_follows(tmp_path):
    """The setting is a stand-in for that of Ubuntu 24.04's kernel."""
    write_files(tmp_path, {"sys/kernel/apparmor_restrict_unprivileged_userns": "1\n"})
    ubuntu = [*login_node(namespaces=False), "--ro-bind", tmp_path / "sys", "/proc/sys"]
    assert "note runtime proot, as AppArmor restricts user namespaces" in doctor(tmp_path, *ubuntu)
    said = doctor(tmp_path, *ubuntu, NIXGEN_NIX=shutil.which("nix"), status=1)
    assert "FAIL runtime a store outside /nix cannot be mounted: AppArmor" in said


def test_a_small_file_system_that_runs_no_programs(tmp_path):
    (tmp_path / "store").mkdir()
    mounting = 'mount -t tmpfs -o noexec,size=30000000,nr_inodes=500 none "$0" && exec "$@"'
    said = doctor(tmp_path, "unshare", "-m", "sh", "-c", mounting, tmp_path / "store", status=1)
    assert "on tmpfs, runs no programs (noexec) NIXGEN_STORE moves the store." in said
    assert "note disk 30 MB (disk) and 499 files (disk) left for the store" in said


def test_nix_adds_files_on_lustre_and_doctor_finds_such_attributes_elsewhere(tmp_path, monkeypatch):
    write_files(tmp_path, {"lustre.c": LUSTRE, "file": "x"})
    subprocess.run(["gcc", "-shared", "-fPIC", "lustre.c"], cwd=tmp_path, check=True)
    said = doctor(tmp_path, LD_PRELOAD=tmp_path / "a.out", status=1)
    assert "Put `extra-ignored-acls = lustre.lov` in" in said

    monkeypatch.setenv("LD_PRELOAD", str(tmp_path / "a.out"))
    adding, store = ("store", "add-file", str(tmp_path / "file")), str(tmp_path / "store")
    assert "removing extended attribute 'lustre.lov'" in find_nix(store).capture(*adding).stderr
    monkeypatch.setattr(file_systems, "mount_of", lambda path: Mount(path, "lustre"))
    assert find_nix(store).must(*adding).endswith("-file\n")


@pytest.mark.parametrize(
    ("kind", "options", "with_log", "notes"),
    [
        ("nfs4", ("local_lock=none",), False, []),
        ("nfs4", ("local_lock=none",), True, ["can damage its database"]),
        ("nfs", ("nolock",), False, ["mounted with nolock"]),
        ("lustre", ("flock",), False, []),
        ("lustre", ("localflock",), False, ["mounted with localflock"]),
        ("gpfs", (), False, ["on GPFS, other nodes may not see them"]),
    ],
)
def test_locks_between_nodes(tmp_path, monkeypatch, kind, options, with_log, notes):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr(storage, "mount_of", lambda path: Mount(tmp_path, kind, options))
    findings = storage.check_store(tmp_path, {"use-sqlite-wal": with_log})
    found = [finding.found for finding in findings if finding.subject == "locks"]
    assert all(line.endswith(note) for line, note in zip(found, notes, strict=True))


def test_each_runtime_comes_with_its_command(tmp_path, monkeypatch):
    """Podman is real. The scripts stand in for programs that the default tests do not install."""
    scripts = {
        "srun": """case $1 in
            --mpi=list) printf 'MPI plugin types are...\\n\\tnone\\n\\tpmi2\\n'"$MORE" ;;
            --version) echo slurm 24.05.4 ;;
            --help) echo '      --container-image=[USER@][REGISTRY#]IMAGE[:TAG]|PATH' ;;
        esac""",
        "enroot": "echo 3.5.0",
        "apptainer": "echo apptainer version 1.3.6",
        "singularity": "echo apptainer version 1.3.6",
    }
    for name, script in scripts.items():
        write_files(tmp_path, {name: f"#!/bin/sh\n{script}"})
        (tmp_path / name).chmod(0o755)
    (tmp_path / "podman").symlink_to(shutil.which("podman"))
    monkeypatch.setenv("PATH", str(tmp_path))
    found = {finding.subject: finding for finding in containers.check_containers()}
    assert list(found) == ["slurm", "pyxis", "enroot", "apptainer", "podman"]
    assert found["slurm"].found == "24.05.4, without PMIx"
    assert "-o image.sqsh`, then `srun --container-image" in found["pyxis"].way_out
    assert "-o image.sif" in found["apptainer"].way_out
    monkeypatch.setenv("MORE", r"\tpmix\n")
    assert next(containers.check_containers()).found == "24.05.4, with PMIx"
