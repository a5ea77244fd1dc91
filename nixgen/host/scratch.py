"""Folders for unfinished work. They go when their command ends, or else when a later one starts."""

import contextlib
import fcntl
import os
import shutil
import tempfile
import time
import zlib
from collections.abc import Iterator
from pathlib import Path

_PREFIX = ".nixgen-draft-"
# On a shared file system a lock may not reach other hosts, so their folders go by age.
_SECONDS_FOR_OTHER_HOSTS = 7 * 24 * 3600

_open_folders: set[Path] = set()


@contextlib.contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """A new folder in `parent`, where it also clears those that a killed nixgen left."""
    clear_abandoned(parent)
    while True:
        folder = Path(tempfile.mkdtemp(prefix=_own_prefix(), dir=parent)).resolve()
        # Another nixgen may take it for abandoned until it is locked.
        with contextlib.suppress(FileNotFoundError):
            descriptor = os.open(folder, os.O_RDONLY)
            _lock(descriptor, fcntl.LOCK_EX)
            if folder.exists():
                break
            os.close(descriptor)
    _open_folders.add(folder)
    try:
        yield folder
    finally:
        _remove(folder)
        _open_folders.discard(folder)
        os.close(descriptor)


def clear_abandoned(parent: Path) -> None:
    for folder in parent.glob(f"{_PREFIX}*"):
        with contextlib.suppress(OSError):
            descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            try:
                status = os.fstat(descriptor)
                is_old = time.time() - status.st_mtime > _SECONDS_FOR_OTHER_HOSTS
                has_lock = _lock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                is_known_free = has_lock and folder.name.startswith(_own_prefix())
                if status.st_uid == os.geteuid() and (is_known_free or is_old):
                    _remove(folder)
            finally:
                os.close(descriptor)


def remove_all_open() -> None:
    """For a process that ends, or becomes another, without waiting for its threads."""
    for folder in list(_open_folders):
        _remove(folder)


def _own_prefix() -> str:
    return f"{_PREFIX}{zlib.crc32(os.fsencode(os.uname().nodename)):08x}-"


def _lock(descriptor: int, operation: int) -> bool:
    """False on a file system without locks, as Lustre may be. Raises if another process has it."""
    try:
        fcntl.flock(descriptor, operation)
    except BlockingIOError:
        raise
    except OSError:
        return False
    return True


def _remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():
        # Nix leaves the folders of a store read-only.
        for inner, _, _ in os.walk(folder):
            with contextlib.suppress(OSError):
                Path(inner).chmod(0o700)
        shutil.rmtree(folder, ignore_errors=True)
