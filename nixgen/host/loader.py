"""Starts downloaded programs on a host that lacks the loader they ask for, such as NixOS.

They get the loader and the glibc that this Python runs on, so nothing more is downloaded.
"""

import contextlib
import ctypes
import hashlib
import os
import re
import shlex
import struct
import subprocess
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from nixgen.errors import NixgenError
from nixgen.stack.platforms import HOST_PLATFORM

_WRAPPED = "-wrapped"
_HOOK = "NIXGEN_WRAP_PROGRAMS"
_GLIBC = re.compile(r"lib(c|dl|m|pthread|resolv|rt|util)\.so\.\d")
_PT_INTERP = 3
# Of an ELF program header: its type, flags, offset, two addresses and size.
_SEGMENT = struct.Struct("<IIQQQQ")


def startable(program: Path) -> list[str]:
    """The command that starts a program which may not be changed, and starts no other."""
    if _has_usual_loader() or _loader_of(program) != HOST_PLATFORM.loader:
        return [str(program)]
    return [*_through_own_loader(program), str(program)]


def wrap_programs(folder: Path, libraries: Path) -> None:
    """Puts a script in place of each program. `libraries` stands for the host's /usr/lib.

    That also serves the modules that a program loads, whatever their run paths.
    """
    for program in _unstartable(folder):
        start = shlex.join(_through_own_loader(program, libraries))
        # It stays in its folder, from which it finds its libraries.
        real = program.replace(program.with_name(f".{program.name}{_WRAPPED}"))
        lines = ["#!/bin/sh"]
        if program.name.startswith("python"):
            folders = shlex.quote(f'"${{0%/*}}/.." {shlex.quote(str(libraries))}')
            lines.append(f'[ ! -f "${{0%/*}}/../pyvenv.cfg" ] || eval "${{{_HOOK}:-:}}" {folders}')
        # By its own name, Python finds its virtual environment.
        lines.append(f'exec {start} --argv0 "$0" {shlex.quote(str(real))} "$@"\n')
        program.write_bytes(os.fsencode("\n".join(lines)))
        program.chmod(0o755)


def for_build_backends() -> dict[str, str]:
    """Variables with which a wrapped Python first wraps the programs of its virtual environment.

    Nothing else runs between uv's installing a backend's requirements and its calling the backend.
    """
    if _has_usual_loader():
        return {}
    code = (
        f"import sys; sys.path[:] = {[str(Path(__file__).parents[2]), *sys.path]!r}\n"
        f"from {__name__} import Path, wrap_programs\n"
        "wrap_programs(*map(Path, sys.argv[1:]))"
    )
    return {_HOOK: shlex.join([sys.executable, "-I", "-c", code])}


def patch_programs(prefix: Path) -> None:
    """Rewrites the loader's path in the programs of a conda prefix, which all search its lib/.

    This is for those that must see themselves in /proc/self/exe, as Apptainer must.
    """
    for program in _unstartable(prefix):
        loader = os.fsencode(_through_own_loader(program)[0]) + b"\0"
        content = bytearray(program.read_bytes())
        at, (kind, flags, _, *addresses, _) = next(_loader_segments(program))
        # The kernel reads the path from the file, so it can go at the end and nothing moves.
        _SEGMENT.pack_into(content, at, kind, flags, len(content), *addresses, len(loader))
        # It may be a hard link into the cache of packages.
        program.unlink()
        program.write_bytes(content + loader)
        program.chmod(0o755)
    for folder in [] if _has_usual_loader() else _own_libraries():
        (prefix / "lib").mkdir(exist_ok=True)
        for library in Path(folder).iterdir():
            link = prefix / "lib" / library.name
            if _GLIBC.fullmatch(library.name) and not link.exists():
                link.symlink_to(library)


def folder_suffix() -> str:
    """Keeps changed programs apart, as hosts share a cache and an upgrade moves the loader."""
    if _has_usual_loader():
        return ""
    return f"-{hashlib.sha256(repr((_own_loader(), _own_libraries())).encode()).hexdigest()[:8]}"


def _unstartable(folder: Path) -> Iterator[Path]:
    for file in [] if _has_usual_loader() else sorted(folder.resolve().rglob("*")):
        is_program = file.is_file() and not file.is_symlink() and os.access(file, os.X_OK)
        is_program &= not re.search(rf"\.so(\.|$)|{_WRAPPED}$", file.name)
        if is_program and _loader_of(file) == HOST_PLATFORM.loader:
            yield file


@cache
def _has_usual_loader() -> bool:
    if _own_loader() == HOST_PLATFORM.loader:
        return True
    # NixOS puts a program there that only prints an error.
    try:
        answer = subprocess.run([HOST_PLATFORM.loader, "--version"], capture_output=True)
    except OSError:
        return False
    return answer.stdout.startswith(b"ld.so")


def _own_loader() -> str:
    running = Path("/proc/self/exe")
    return _loader_of(running) or str(running.resolve())


@cache
def _own_libraries() -> list[str]:
    """The folders of glibc and libgcc_s, which every download counts on."""
    with contextlib.suppress(OSError):
        ctypes.CDLL("libgcc_s.so.1")
    loaded = os.fsdecode(Path("/proc/self/maps").read_bytes())
    return sorted(set(re.findall(r" (/.*)/lib(?:c|gcc_s)\.so\.\d$", loaded, re.MULTILINE)))


def _through_own_loader(program: Path, *libraries: Path) -> list[str]:
    if Path(_own_loader()).name != Path(HOST_PLATFORM.loader).name:
        raise NixgenError(
            f"{program.name} needs glibc, which neither this host nor nixgen's Python has",
            "Install nixgen through its flake, or run it in a container with glibc.",
        )
    return [_own_loader(), "--library-path", ":".join([*map(str, libraries), *_own_libraries()])]


def _loader_of(program: Path) -> str | None:
    """None for a static program or a script."""
    for _, (_, _, start, _, _, size) in _loader_segments(program):
        with program.open("rb") as file:
            return os.fsdecode(os.pread(file.fileno(), size, start).partition(b"\0")[0])
    return None


def _loader_segments(program: Path) -> Iterator[tuple[int, tuple[int, ...]]]:
    """The offset and the fields of PT_INTERP, if this is 64-bit, little-endian ELF that has it."""
    with program.open("rb") as file, contextlib.suppress(struct.error):
        magic, table, entry_size, count = struct.unpack("<6s26xQ14xHH", file.read(58))
        for index in range(count if magic == b"\x7fELF\2\1" else 0):
            at = table + index * entry_size
            fields = _SEGMENT.unpack(os.pread(file.fileno(), _SEGMENT.size, at))
            if fields[0] == _PT_INTERP:
                yield at, fields
