"""A lock for the nodes of a cluster.

`flock` will not do: on GPFS and BeeGFS, and on Lustre as it is often mounted, other nodes do not
see it. A rename is atomic on all of them. The lock is a folder with one file, named for its holder.
A folder can be renamed onto it only while it is empty, and removing the file frees it.
"""

import errno
import os
import secrets
import shutil
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

_SECONDS_BETWEEN_BEATS = 5
# An NFS client may show a file's old time for a minute.
SECONDS_UNTIL_ABANDONED = 120.0
_SECONDS_IN_SILENCE = 3

_guard = threading.Lock()
_users: Counter[Path] = Counter()
_releases: dict[Path, ExitStack] = {}


@contextmanager
def turn(lock: Path, *, unless: Callable[[], object] = lambda: False) -> Iterator[bool]:
    """Holds `lock` for this whole process. Yields False without it, once `unless()` is true."""
    with _guard:
        if not _users[lock] and (token := _acquire(lock, unless)):
            _releases[lock] = ExitStack()
            _releases[lock].enter_context(_holding(token))
        is_held = lock in _releases
        _users[lock] += is_held
    try:
        yield is_held
    finally:
        if is_held:
            with _guard:
                _users[lock] -= 1
                if not _users[lock]:
                    _releases.pop(lock).close()


@contextmanager
def _holding(token: Path) -> Iterator[None]:
    """Touches the holder's file now and then, to show other nodes that the holder lives."""
    released = threading.Event()

    def beat() -> None:
        while not released.wait(_SECONDS_BETWEEN_BEATS):
            with suppress(OSError):
                os.utime(token)

    threading.Thread(target=beat, daemon=True).start()
    try:
        yield
    finally:
        released.set()
        token.unlink(missing_ok=True)


def _acquire(lock: Path, unless: Callable[[], object]) -> Path | None:
    token = lock / f"{_this_host()},{os.getpid()},{secrets.token_hex(4)}"
    started, has_said = time.monotonic(), False
    # Only this host's clock is trusted: it times how long a holder's file has stayed the same.
    first_seen: dict[tuple[str, int], float] = {}
    while not unless():
        holders = _holders(lock)
        if not holders and _take(token):
            return token
        now = time.monotonic()
        for holder in holders:
            with suppress(FileNotFoundError):
                since = first_seen.setdefault((holder.name, holder.stat().st_mtime_ns), now)
                if _has_ended(holder.name) or now - since > SECONDS_UNTIL_ABANDONED:
                    holder.unlink()
                elif now - started > _SECONDS_IN_SILENCE and not has_said:
                    host = holder.name.partition(",")[0]
                    print(f"Waiting for another nixgen, on {host}...", file=sys.stderr)
                    has_said = True
        time.sleep(min(0.02 + (now - started) / 20, 1))
    return None


def _holders(lock: Path) -> list[Path]:
    try:
        return list(lock.iterdir())
    except OSError as error:
        # Each holder replaces the folder, which an NFS client may notice late.
        if error.errno not in (errno.ENOENT, errno.ESTALE):
            raise
        return []


def _take(token: Path) -> bool:
    draft = token.parent.with_name(f".{token.name}")
    try:
        draft.mkdir(parents=True)
        (draft / token.name).touch()
        draft.rename(token.parent)
    except OSError as error:
        if error.errno not in (errno.ENOTEMPTY, errno.EEXIST, errno.ENOENT):
            raise
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    # Over NFS, a rename that succeeded may report an error.
    return token.exists()


def _this_host() -> str:
    """Names the space in which process ids mean something. Containers may share a host name."""
    return f"{os.uname().nodename},{Path('/proc/self/ns/pid').stat().st_ino}"


def _has_ended(holder: str) -> bool:
    host, _, process = holder.rpartition(",")[0].rpartition(",")
    if host != _this_host():
        return False
    # Not by /proc, where a login node may hide other users' processes.
    try:
        os.kill(int(process), 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False
