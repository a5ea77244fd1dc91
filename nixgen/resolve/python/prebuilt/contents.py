"""Reads a wheel or a conda package: its metadata, and what its compiled files were built for."""

import email
import re
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import zstandard
from attrs import frozen
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from nixgen.overlays.steps.check.fatbins import ELF_64_LITTLE_ENDIAN, section_bytes, targets_of
from nixgen.resolve.conda.archives import members_of
from nixgen.resolve.python.licenses import license_in
from nixgen.resolve.python.prebuilt.fit import BuiltFor, DeviceCode

_CONDA_SITE = re.compile(r"lib/python[\d.]+/site-packages/")
_CONDA_HARMLESS = re.compile(r"bin/[^/]+$|info/|share/(doc|licenses|man)/")
_METADATA = re.compile(r"[^/]+\.dist-info/METADATA")
_TORCH_LIBRARY = re.compile(rb"\0lib(c10|torch)\w*\.so\0")
# Nearly every extension calls this function of torch's, whose last argument is a std::string.
_STRING_TYPE = re.compile(rb"torchCheckFailEPKcS2_jRK(Ss|NSt7__cxx11)")


class UnreadableError(Exception):
    """The message reads on from the file's name."""


@frozen(kw_only=True)
class Contents:
    name: str
    version: Version
    requires: tuple[str, ...]
    requires_python: SpecifierSet
    license: str | None
    links_to_torch: bool
    built_for: frozenset[BuiltFor]
    """What its files show, whatever its name says."""
    device_code: DeviceCode


def read_contents(archive: Path, *, is_conda: bool) -> Contents:
    metadata, linking, code = [], [], {}
    try:
        for path, stream in _conda_members(archive) if is_conda else _wheel_members(archive):
            start = stream.read(len(ELF_64_LITTLE_ENDIAN))
            if _METADATA.fullmatch(path):
                metadata.append(start + stream.read())
            elif start == ELF_64_LITTLE_ENDIAN:
                # A copy, as it can be gigabytes, and its index is at its end.
                with tempfile.TemporaryFile() as file:
                    file.write(start)
                    shutil.copyfileobj(stream, file)
                    linking.append(section_bytes(file, ".dynstr"))
                    code[path] = targets_of(file)
    except (
        zipfile.BadZipFile,
        zlib.error,
        tarfile.TarError,
        zstandard.ZstdError,
        EOFError,
    ) as error:
        raise UnreadableError(f"is damaged, or is no package ({error})") from None
    if len(metadata) != 1:
        raise UnreadableError("does not have the metadata of exactly one Python package")

    fields = email.message_from_string(metadata[0].decode(errors="replace"))
    try:
        return Contents(
            name=canonicalize_name(fields.get("Name", "")),
            version=Version(fields.get("Version", "")),
            requires=tuple(str(Requirement(text)) for text in fields.get_all("Requires-Dist", [])),
            requires_python=SpecifierSet(fields.get("Requires-Python", "")),
            license=license_in(metadata[0]) or None,
            links_to_torch=any(map(_TORCH_LIBRARY.search, linking)),
            built_for=frozenset(map(_built_for, linking)),
            device_code={path: targets for path, targets in code.items() if targets},
        )
    except ValueError as error:
        raise UnreadableError(f"has wrong metadata: {str(error).splitlines()[0]}") from None


def _built_for(names: bytes) -> BuiltFor:
    """`names` are the symbols and the libraries that a file asks the loader for."""
    cuda = re.search(rb"\0libcudart\.so\.(\d+)", names)
    string = _STRING_TYPE.search(names)
    return BuiltFor(
        cuda=int(cuda[1]) if cuda else None, cxx11_abi=string[1] != b"Ss" if string else None
    )


def _wheel_members(wheel: Path) -> Iterator[tuple[str, IO[bytes]]]:
    with zipfile.ZipFile(wheel) as archive:
        for name in archive.namelist():
            with archive.open(name) as stream:
                yield name, stream


def _conda_members(archive: Path) -> Iterator[tuple[str, IO[bytes]]]:
    for path, stream in members_of(archive):
        if site := _CONDA_SITE.match(path):
            yield path[site.end() :], stream
        elif not _CONDA_HARMLESS.match(path):
            raise UnreadableError(f"works only in a conda environment, as it installs {path}")
