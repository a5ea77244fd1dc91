"""Installing a wheel in a prefix of its own."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

import installer
from installer.destinations import SchemeDictionaryDestination
from installer.records import RecordEntry
from installer.sources import WheelFile
from installer.utils import Scheme

from ..lib.bytecode import compile_bytecode, site_packages
from .place import IMAGE_PREFIX


@dataclass
class Destination(SchemeDictionaryDestination):
    rewrite: Callable[[bytes], bytes] | None = None

    def write_to_fs(
        self, scheme: Scheme, path: str, stream: BinaryIO, is_executable: bool
    ) -> RecordEntry:
        # Here rather than afterwards, so that RECORD has the hashes of the final bytes.
        if self.rewrite:
            stream = io.BytesIO(self.rewrite(stream.read()))
        return super().write_to_fs(scheme, path, stream, is_executable or scheme == "scripts")


class Wheel(WheelFile):
    @cached_property
    def data_dir(self) -> str:
        """Found as pip does, since many wheels misspell it. Cached, as each file asks for it."""
        tops = sorted({name.partition("/")[0] for name in self._zipfile.namelist() if "/" in name})
        return next((top for top in tops if top.endswith(".data")), super().data_dir)


def install_wheel(
    wheel: Path,
    out: Path,
    interpreter: Path,
    rewrite: Callable[[bytes], bytes] | None = None,
    *,
    runs_in: Path = IMAGE_PREFIX,
    reader: type[Wheel] = Wheel,
    writer: type[Destination] = Destination,
) -> None:
    """`runs_in` is the prefix that scripts and bytecode name. They name no store path of theirs."""
    packages = out / site_packages(interpreter)
    with reader.open(wheel) as source:
        folders = {
            "purelib": packages,
            "platlib": packages,
            "scripts": out / "bin",
            "headers": out / "include" / packages.parent.name / source.distribution,
            "data": out,
        }
        destination = writer(
            {scheme: str(folder) for scheme, folder in folders.items()},
            interpreter=f"{runs_in}/bin/python3",
            script_kind="posix",
            overwrite_existing=True,  # Some wheels ship a script and an entry point of one name.
            rewrite=rewrite,
        )
        installer.install(source, destination, {"INSTALLER": b"nixgen\n"})
    compile_bytecode(interpreter / "bin/python3", packages, runs_in / site_packages(interpreter))
