"""Writes an image in enroot's format: a squashfs with the image's configuration in /etc."""

import contextlib
import io
import posixpath
import re
import shlex
import subprocess
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from nixgen.errors import NixgenError
from nixgen.host import console
from nixgen.oci.images import Image
from nixgen.oci.layers import entries
from nixgen.oci.tools import host_tool, pinned_tool

Entry = tuple[tarfile.TarInfo, IO[bytes] | None]

# Like `enroot import`, make root own every file. enroot maps root to the user who starts it.
_OPTIONS = "-all-root -root-mode 755 -root-time 1 -mkfs-time 1 -comp zstd -Xcompression-level 3"

_RC_SCRIPT = """\
mkdir -p {workdir} 2>/dev/null
cd {workdir} && unset OLDPWD || exit 1
[ ! -s /etc/rc.local ] || . /etc/rc.local
[ $# -gt 0 ] || set -- {command}
exec {entrypoint} "$@"
"""


def write_squashfs(image: Image, file: Path) -> None:
    """Streams the layers to sqfstar, so the image is never unpacked on disk."""
    config_files = _config_files(image.config["config"])
    command = [str(_sqfstar()), "-quiet", "-no-progress", *_OPTIONS.split(), str(file)]
    with tempfile.TemporaryFile("w+") as log, console.working("Writing the squashfs"):
        with (
            contextlib.suppress(BrokenPipeError),
            subprocess.Popen(command, stdin=subprocess.PIPE, stdout=log, stderr=log) as process,
            tarfile.open(fileobj=process.stdin, mode="w|", bufsize=1 << 16) as tar,
        ):
            for header, content in _flattened(image, config_files):
                tar.addfile(header, content)
        if process.wait():
            log.seek(0)
            raise NixgenError(f"sqfstar failed:\n{log.read().strip()}")


def _sqfstar() -> Path:
    """Release 4.5, which Debian 12 and Ubuntu 22.04 have, cannot read the compressor's options."""
    program = host_tool("sqfstar")
    banner = subprocess.run([program, "-version"], capture_output=True, text=True).stdout
    return pinned_tool("sqfstar") if re.search(r"version 4\.5\b", banner) else program


def _config_files(config: dict[str, Any]) -> dict[str, str]:
    if multiline := [entry.partition("=")[0] for entry in config["Env"] if "\n" in entry]:
        cause = f"{multiline[0]} has several lines, and enroot reads a variable from each"
        raise NixgenError(cause, "Write it on one line in image.env.")
    rc = _RC_SCRIPT.format(
        workdir=shlex.quote(config.get("WorkingDir", "/")),
        command=shlex.join(config.get("Cmd", [])),
        entrypoint=shlex.join(config.get("Entrypoint", [])),
    )
    environment = "".join(f"{entry}\n" for entry in config["Env"])
    return {"/etc/environment": environment, "/etc/fstab": "", "/etc/rc": rc}


def _flattened(image: Image, extra_files: dict[str, str]) -> Iterator[Entry]:
    """Merges the layers into one tree, and adds `extra_files`.

    The last layer is read first, since its entries win. nixgen's layers have no whiteouts.
    """
    is_folder = {"/": True} | dict.fromkeys(extra_files, False)
    for index in reversed(range(len(image.layers))):
        for path, header, content in entries(image, index):
            if path not in is_folder:
                is_visible = is_folder.get(posixpath.dirname(path), True)
                is_folder[path] = is_visible and header.isdir()
                if is_visible:
                    header.name = path.lstrip("/")
                    yield header, content
    for path, text in extra_files.items():
        header = tarfile.TarInfo(path.lstrip("/"))
        header.size, header.mtime = len(text.encode()), 1
        yield header, io.BytesIO(text.encode())
