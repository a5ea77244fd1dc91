"""A record of each project that nixgen has worked on, and whether that project still exists."""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from attrs import asdict, frozen

from nixgen.host.files import replace_files
from nixgen.host.mounts import Mount, mount_of
from nixgen.lock.file import FILE_NAME as LOCK
from nixgen.manifest.project import FILE_NAME as MANIFEST
from nixgen.nix.roots import key_of

_RECORD = "project.json"


@frozen
class Whereabouts:
    folder: str
    inode: int
    lock_hash: str
    mount: str
    server: str
    """What a shared file system is mounted from. Two clusters may each have their own /scratch."""
    host: str
    """Empty if every host that can read this record has the project's file system too."""

    def is_gone(self) -> bool:
        """False also if this host cannot tell, as when the file system is not mounted."""
        try:
            # Any file will do, since the manifest may be on another git branch just now.
            if any(Path(self.folder).iterdir()):
                return False
        except OSError as error:
            if not isinstance(error, FileNotFoundError | NotADirectoryError):
                return False
        is_here = self.host in ("", os.uname().nodename)
        return is_here and _described(mount_of(Path(self.folder))) == (self.mount, self.server)

    def may_have_become(self, folder: Path) -> bool:
        """Whether the project in `folder` may be this one, moved or cloned again."""
        with suppress(OSError):
            if (folder / MANIFEST).exists():
                return folder.stat().st_ino == self.inode or _lock_hash(folder) == self.lock_hash
        return False


@frozen
class KnownProject:
    record: Path
    """The folder with its record and its links to store paths."""
    whereabouts: Whereabouts

    @property
    def folder(self) -> Path:
        return Path(self.whereabouts.folder)

    @property
    def links(self) -> list[Path]:
        return _links_in(self.record)

    def heir_among(self, others: Iterable[Path]) -> Path | None:
        """Returns a project that this one may have become, and that has not built as much yet."""
        names = {link.name for link in self.links}
        siblings: list[Path] = []
        with suppress(OSError):
            siblings = sorted(self.folder.parent.iterdir())
        for folder in filter(self.whereabouts.may_have_become, [*others, *siblings]):
            record = self.record.with_name(key_of(folder.resolve()))
            if not record.exists() or names - {link.name for link in _links_in(record)}:
                return folder
        return None


def remember(project: Path, records: Path) -> None:
    record = records / key_of(project)
    inode, lock_hash, known = project.stat().st_ino, _lock_hash(project), _read(record)
    if known and (known.inode, known.lock_hash) == (inode, lock_hash):
        return
    mount = mount_of(project)
    is_seen_by_all = mount.is_shared or mount == mount_of(records)
    host = "" if is_seen_by_all else os.uname().nodename
    whereabouts = Whereabouts(str(project), inode, lock_hash, *_described(mount), host)
    replace_files({record / _RECORD: json.dumps(asdict(whereabouts)).encode()})


def known_projects(records: Path) -> Iterator[KnownProject]:
    for record in sorted(records.glob("*")):
        if whereabouts := _read(record):
            yield KnownProject(record, whereabouts)


def _described(mount: Mount) -> tuple[str, str]:
    # A local disk's name may change at a reboot.
    return str(mount.point), mount.device if mount.is_shared else ""


def _links_in(record: Path) -> list[Path]:
    return [link for store in record.glob("*/") if store.is_dir() for link in store.iterdir()]


def _read(record: Path) -> Whereabouts | None:
    with suppress(OSError, ValueError, TypeError):
        return Whereabouts(**json.loads((record / _RECORD).read_bytes()))
    return None


def _lock_hash(project: Path) -> str:
    return hashlib.sha256((project / LOCK).read_bytes()).hexdigest()
