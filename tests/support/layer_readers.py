"""Other programs that unpack an image. Each takes it from a registry into the folder `root`."""

import json
import os

from nixgen.oci.tools import host_tool
from support import daemons
from support.containers import Podman, output_of


def _untar(command, root):
    output_of("bash", "-o", "pipefail", "-c", '"$@" | tar -xC "$0"', root, *command)


def _layers_from_skopeo(name, folder, *options):
    output_of(
        "skopeo", "copy", "--src-tls-verify=false", *options, f"docker://{name}", f"dir:{folder}"
    )
    layers = json.loads((folder / "manifest.json").read_bytes())["layers"]
    return [folder / layer["digest"].removeprefix("sha256:") for layer in layers]


def gzip_and_tar(name, root, scratch):
    for layer in _layers_from_skopeo(name, scratch):
        _untar(["gzip", "-dc", layer], root)


def skopeo(name, root, scratch):
    for layer in _layers_from_skopeo(name, scratch, "--dest-decompress"):
        _untar(["cat", layer], root)


def crane(name, root, scratch):
    _untar([host_tool("crane"), "export", name, "-"], root)


def podman(name, root, scratch):
    engine = Podman(scratch)
    try:
        container = output_of(*engine.command, "create", "--tls-verify=false", name)
        _untar([*engine.command, "export", container], root)
    finally:
        engine.forget_all()


def apptainer(name, root, scratch):
    program = host_tool("apptainer")
    env = {"PATH": f"{program.parent}:{os.environ['PATH']}", "HOME": str(scratch)}
    root.rmdir()
    output_of(program, "build", "--no-https", "--sandbox", root, f"docker://{name}", env=env)


def containerd(name, root, scratch):
    with daemons.containerd() as ctr:
        output_of(*ctr, "images", "pull", "--plain-http", name)
        output_of(*ctr, "images", "mount", name, scratch)
        try:
            _untar(["tar", "-cC", scratch, "."], root)
        finally:
            output_of(*ctr, "images", "unmount", scratch)


READERS = (gzip_and_tar, skopeo, crane, podman, apptainer, containerd)
