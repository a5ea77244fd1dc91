"""Writing files so that an interruption leaves the old one or the new one."""

import fcntl
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path


def cache_folder(name: str) -> Path:
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "nixgen", name)
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def replace_files(contents: Mapping[Path, bytes]) -> None:
    """Writes all files beside their places first, so that a full disk changes none of them."""
    drafts = {path: path.with_name(f".{path.name}.{os.getpid()}.tmp") for path in contents}
    try:
        for path, draft in drafts.items():
            draft.parent.mkdir(parents=True, exist_ok=True)
            try:
                draft.write_bytes(contents[path])
            except OSError as error:
                raise OSError(error.errno, error.strerror, str(path)) from None
        for path, draft in drafts.items():
            draft.replace(path)
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)


def remove_drafts(folder: Path, names: str) -> None:
    """Those that a killed `replace_files` left. `names` is a glob for the files themselves."""
    parents, _, name = names.rpartition("/")
    for draft in folder.glob(f"{parents or '.'}/.{name}.[0-9]*.tmp"):
        draft.unlink()


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """Waits until no other nixgen works on `folder`."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
