"""Debian's Slurm, MUNGE and PMIx as a cluster of two nodes.

Each node has its own network, host name, processes, /tmp and /dev/shm. The GPUs that Slurm hands
out are stand-ins: device files with no driver behind them.
"""

import os
import secrets
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from nixgen.oci.tools import host_tool
from support.networks import ADDRESSES, two_hosts
from support.projects import REPOSITORY, write_files

NODES = ("node1", "node2")
# Apptainer's own choice is gzip's best level, which takes several times as long.
QUICK_SIF = {"APPTAINER_MKSQUASHFS_ARGS": "-comp zstd -Xcompression-level 1"}

# The nodes claim more than this machine has, and nothing here needs cgroups.
SLURM_CONF = """
    ClusterName=tests
    SlurmctldHost=node1
    SlurmUser=root
    StateSaveLocation=/var/spool/slurmctld
    SlurmdSpoolDir=/var/spool/slurmd
    MpiDefault=none
    ProctrackType=proctrack/linuxproc
    TaskPlugin=task/none
    SelectType=select/cons_tres
    SelectTypeParameters=CR_Core_Memory
    DefMemPerCPU=1000
    GresTypes=gpu
    SlurmdParameters=config_overrides
    MessageTimeout=60
    NodeName=node[1-2] CPUs=8 RealMemory=32000 Gres=gpu:2
    PartitionName=all Nodes=ALL Default=YES
"""
START = """
    mkdir /run/munge /var/spool/slurmd /var/spool/slurmctld
    mknod /run/gpu0 c 1 3
    mknod /run/gpu1 c 1 3
    munged --force --key-file="$0/munge.key" --log-file=/run/munge/log --seed-file=/run/munge/seed
    [ "$(hostname)" != node1 ] || slurmctld -D &
    slurmd -D
"""


class Cluster:
    def __init__(self, folder, first_node):
        self._folder = folder
        self._first_node = first_node

    def run(self, *command, cwd, **env):
        """Runs `command` on the first node, as on a login node. Returns all that it printed."""
        programs = [Path(sys.executable).parent, host_tool("apptainer").parent]
        variables = {
            "PATH": os.pathsep.join(map(str, [*programs, *os.get_exec_path()])),
            "SLURM_CONF": str(self._folder / "slurm.conf"),
            "HOME": str(self._folder / "home"),
            # Each container gets a user namespace, as it does for a user who is not root.
            "APPTAINER_USERNS": "1",
        }
        result = subprocess.run(
            ["nsenter", "--all", f"--target={self._first_node}", f"--wdns={cwd}", *command],
            env=os.environ | variables | env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=1200,
        )
        assert result.returncode == 0, result.stdout
        return result.stdout

    def submit(self, script, *options, cwd):
        """Waits for a batch job, which must succeed. Returns its output."""
        log = self._folder / f"{secrets.token_hex(4)}.out"
        try:
            self.run("sbatch", "--wait", f"--output={log}", *options, script, cwd=cwd)
        except AssertionError as error:
            error.add_note(log.read_text() if log.exists() else "The job did not start.")
            raise
        return log.read_text()


@contextmanager
def _node(name, network, folder, shared, env):
    """Yields the id of the node's first process, with which all the others end."""
    mounts = ["--tmpfs", "/run", "--tmpfs", "/var/spool"]
    mounts += ["--perms", "1777", "--tmpfs", "/tmp", "--perms", "1777", "--tmpfs", "/dev/shm"]
    mounts += [word for path in shared for word in ("--bind", path, path)]
    mounts += ["--bind", folder / "hosts", "/etc/hosts"]
    command = [
        *("nsenter", f"--net={network.removeprefix('ns:')}", "bwrap", "--die-with-parent"),
        *("--unshare-pid", "--unshare-ipc", "--unshare-uts", "--hostname", name),
        *("--dev-bind", "/", "/", "--proc", "/proc", *mounts, "sh", "-ec", START, folder),
    ]
    variables = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "SLURM_CONF": folder / "slurm.conf"}
    with (folder / f"{name}.log").open("w") as log:
        process = subprocess.Popen(command, env=variables | env, stdout=log, stderr=log)
    try:
        while "slurmd started" not in (folder / f"{name}.log").read_text():
            assert process.poll() is None, (folder / f"{name}.log").read_text()
            time.sleep(0.1)
        yield int(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text())
    finally:
        process.kill()
        process.wait()


@contextmanager
def two_nodes(tmp_path_factory, **env):
    """Both see nixgen and the tests' folders. `env` is for Slurm's daemons."""
    folder = tmp_path_factory.mktemp("slurm")
    assert shutil.which("slurmctld"), "scripts/heavy installs Slurm"
    hosts = zip(("127.0.0.1", *ADDRESSES), ("localhost", *NODES), strict=True)
    files = {
        "slurm.conf": SLURM_CONF,
        "gres.conf": "Name=gpu File=/run/gpu[0-1]\n",
        "hosts": "".join(f"{address} {name}\n" for address, name in hosts),
        "munge.key": secrets.token_bytes(128),
    }
    write_files(folder, files)
    (folder / "munge.key").chmod(0o600)
    (folder / "home").mkdir()
    shared = [REPOSITORY, sys.prefix, tmp_path_factory.getbasetemp()]
    with ExitStack() as stack:
        networks = stack.enter_context(two_hosts())
        first, _ = (
            stack.enter_context(_node(name, network, folder, shared, env))
            for name, network in zip(NODES, networks, strict=True)
        )
        cluster = Cluster(folder, first)
        # This waits until both nodes have registered.
        assert sorted(cluster.run("srun", "-Q", "-N2", "hostname", cwd="/").split()) == [*NODES]
        yield cluster


@pytest.fixture(scope="module")
def slurm(tmp_path_factory):
    with two_nodes(tmp_path_factory) as cluster:
        yield cluster
