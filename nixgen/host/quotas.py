"""How much more this user may write in a folder."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from shutil import which

from attrs import frozen

from nixgen.host.mounts import Mount
from nixgen.host.programs import ask

_GPFS_PROGRAMS = "/usr/lpp/mmfs/bin"
# Use and the soft and hard limits in KiB, a grace time, and the same three for files.
_ROW = re.compile(r"(?<!\S)(\d+)\*?\s+(\d+)\s+(\d+)\s+\S+\s+(\d+)\*?\s+(\d+)\s+(\d+)\s")
_GPFS_COLUMNS = [
    f"{unit}{kind}" for unit in ("block", "files") for kind in ("Usage", "Quota", "Limit")
]


@frozen
class Room:
    """None stands for no limit."""

    limited_by: str
    size: int | None
    files: int | None


def room_on_disk(folder: Path) -> Room:
    """Several file systems give a folder's own quota here, in place of their size."""
    disk = os.statvfs(folder)
    return Room("disk", disk.f_bavail * disk.f_frsize, disk.f_favail if disk.f_files else None)


def quotas(folder: Path, mount: Mount) -> list[Room]:
    """Returns the room under each quota that the file system's own program reports."""
    read = {"Lustre": _lustre, "GPFS": _gpfs}.get(mount.title, _linux)
    return [room for room in read(folder, mount) if (room.size, room.files) != (None, None)]


def _linux(_folder: Path, mount: Mount) -> Iterator[Room]:
    """For local file systems and NFS. The exit status is 1 for a quota that is exceeded."""
    answer = ask("quota", "--verbose", "--no-wrap", "--raw-grace", f"--filesystem={mount.point}")
    return _rows("your quota", answer.stdout)


def _lustre(folder: Path, _mount: Mount) -> Iterator[Room]:
    project = ask("lfs", "project", "-d", str(folder)).stdout.split()[:1]
    status = folder.stat()
    group = status.st_gid if status.st_mode & 0o2000 else os.getegid()
    owners = [("your", "-u", str(os.geteuid())), ("your group's", "-g", str(group))]
    owners += [("the project's", "-p", number) for number in project if number != "0"]
    for whose, option, number in owners:
        answer = ask("lfs", "quota", "-q", option, number, str(folder))
        yield from _rows(f"{whose} quota", answer.stdout)


def _gpfs(folder: Path, mount: Mount) -> Iterator[Room]:
    def gpfs(program: str, *arguments: str) -> str:
        return ask(which(program) or f"{_GPFS_PROGRAMS}/{program}", *arguments).stdout

    found = re.search(r"^fileset name:\s+(\S+)", gpfs("mmlsattr", "-L", str(folder)), re.M)
    fileset, device = found[1] if found else "root", Path(mount.device).name
    owners = [("your", "-u", str(os.geteuid())), ("the fileset's", "-j", fileset)]
    for whose, option, name in owners:
        lines = [
            line.split(":") for line in gpfs("mmlsquota", "-Y", option, name, device).split("\n")
        ]
        header = next((line for line in lines if "HEADER" in line), [])
        for row in (dict(zip(header, line, strict=False)) for line in lines):
            numbers = [row.get(column, "") for column in _GPFS_COLUMNS]
            if all(map(str.isdigit, numbers)) and row.get("filesetname", "") in ("", fileset):
                yield _room(f"{whose} quota", *map(int, numbers))


def _rows(name: str, table: str) -> Iterator[Room]:
    return (_room(name, *map(int, row)) for row in _ROW.findall(table))


def _room(name: str, *numbers: int) -> Room:
    def left(used: int, *limits: int) -> int | None:
        return max(0, min(filter(None, limits)) - used) if any(limits) else None

    kib = left(*numbers[:3])
    return Room(name, kib and kib * 1024, left(*numbers[3:]))
