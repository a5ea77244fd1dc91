"""Temporary folders, removed when their command ends or, if it was killed, by a later one."""

import contextlib
import fcntl
import os
import shutil
import tempfile
import time
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from nixgen.host.files import cache_folder, cache_root

_PREFIX = ".nixgen-draft-"
# On a shared file system, other hosts may not see a lock, so their folders expire by age.
_SECONDS_FOR_OTHER_HOSTS = 7 * 24 * 3600

_open_folders: set[Path] = set()


@contextlib.contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """Creates a temporary folder in `parent`, after removing those left by a killed nixgen."""
    clear_abandoned(parent)
    while True:
        folder = Path(tempfile.mkdtemp(prefix=_own_prefix(), dir=parent)).resolve()
        # Until it is locked, another nixgen may remove it as abandoned.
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
    for folder in abandoned(parent):
        _remove(folder)


def abandoned(parent: Path) -> Iterator[Path]:
    """Yields this user's scratch folders in `parent` that no running nixgen uses, each locked."""
    for folder in parent.glob(f"{_PREFIX}*"):
        with contextlib.suppress(OSError):
            descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            try:
                status = os.fstat(descriptor)
                is_old = time.time() - status.st_mtime > _SECONDS_FOR_OTHER_HOSTS
                has_lock = _lock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                is_unused = has_lock and folder.name.startswith(_own_prefix())
                if status.st_uid == os.geteuid() and (is_unused or is_old):
                    yield folder
            finally:
                os.close(descriptor)


def is_scratch(path: Path) -> bool:
    return path.name.startswith(_PREFIX)


def using_the_cache() -> contextlib.AbstractContextManager[Path]:
    """Tells `nixgen clean`, on any host, that cache entries which no lock pins are in use."""
    return scratch_folder(cache_folder("running"))


def is_cache_in_use(*, trust_other_hosts: bool) -> bool:
    parent = cache_root() / "running"
    marks = set(parent.glob(f"{_PREFIX if trust_other_hosts else _own_prefix()}*"))
    return bool(marks.difference(abandoned(parent)))


def remove_trees(paths: Iterable[Path]) -> None:
    """Renames all of `paths` first, so that none is ever seen half removed."""
    renamed = []
    for path in paths:
        draft = path.with_name(_own_prefix() + os.urandom(6).hex())
        try:
            renamed.append(path.rename(draft) if _is_folder(path) else path)
        except OSError:
            renamed.append(path)
    for path in renamed:
        if _is_folder(path):
            _remove(path)
        else:
            path.unlink(missing_ok=True)


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def remove_scratch_folders() -> None:
    """Removes this process's scratch folders, before an exit or exec that skips cleanup."""
    for folder in list(_open_folders):
        _remove(folder)


def _own_prefix() -> str:
    return f"{_PREFIX}{zlib.crc32(os.fsencode(os.uname().nodename)):08x}-"


def _lock(descriptor: int, operation: int) -> bool:
    """Returns False if the file system has no locks (Lustre may not).

    Raises if the lock is taken.
    """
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
