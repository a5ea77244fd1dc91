"""Debian's containerd and Docker engine, each with its own folders, socket and processes."""

import os
import subprocess
import time
from contextlib import contextmanager

import psutil

from support.containers import output_of
from support.nixes import public_folder

# The daemons write in these places whatever they are told.
_APART = (
    "for place in /run /opt /etc/docker; do [ ! -d $place ] || mount -t tmpfs none $place; done"
)


@contextmanager
def _daemon(command, log, ready, programs=()):
    """Whatever it starts or mounts ends with it."""
    apart = [
        "unshare",
        "--mount-proc",
        "--pid",
        "--kill-child",
        "sh",
        "-ec",
        f'{_APART}; "$@"',
        "-",
    ]
    variables = {"PATH": os.pathsep.join([*map(str, programs), "/usr/sbin:/usr/bin:/sbin:/bin"])}
    with log.open("w") as stream:
        server = subprocess.Popen([*apart, *command], env=variables, stdout=stream, stderr=stream)
    try:
        while ready not in log.read_text():
            assert server.poll() is None, log.read_text()
            time.sleep(0.05)
        yield
    finally:
        for first in psutil.Process(server.pid).children() if server.poll() is None else ():
            first.kill()
        server.wait()


@contextmanager
def containerd():
    """Yields the client's command. A socket's path must be shorter than pytest's folders are."""
    with public_folder() as folder:
        (folder / "config.toml").write_text(f"""
            version = 2
            root = "{folder}/root"
            state = "{folder}/state"
            disabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.internal.v1.opt"]
            grpc.address = "{folder}/socket"
        """)
        command = ["containerd", "-c", folder / "config.toml"]
        with _daemon(command, folder / "log", "successfully booted"):
            yield ["ctr", "--address", folder / "socket"]


def unpack_docker(folder):
    """Returns the folders of its programs. To install it would start an engine on this host."""
    output_of("apt-get", "download", "docker.io", cwd=folder)
    # From Debian 13 on, the client is a package of its own.
    subprocess.run(["apt-get", "download", "docker-cli"], cwd=folder, capture_output=True)
    for package in folder.glob("*.deb"):
        output_of("dpkg-deb", "--extract", package, folder)
    return [folder / "usr/sbin", folder / "usr/bin"]


@contextmanager
def docker_engine(programs):
    """Yields DOCKER_HOST. Call it in a network namespace of the test's own."""
    with public_folder() as folder:
        address = f"unix://{folder}/socket"
        (folder / "daemon.json").write_text("{}")
        command = [
            *("dockerd", f"--config-file={folder}/daemon.json", f"--host={address}"),
            *(f"--data-root={folder}/data", f"--exec-root={folder}/state"),
            *("--bridge=none", "--iptables=false", "--ip6tables=false", "--ip-forward=false"),
            "--cgroup-parent=.",
        ]
        with _daemon(command, folder / "log", "API listen on", programs):
            yield address
