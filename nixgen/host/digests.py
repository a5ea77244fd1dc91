"""The SHA-256 of a file, remembered for large ones, since every command compares local wheels."""

import contextlib
import hashlib
import os
import time
from pathlib import Path

from nixgen.host.files import cache_root, replace_files

_WORTH_REMEMBERING = 8 * 10**6
# Some file systems store whole seconds, so a file can change again without a new timestamp.
_CLOCK_STEP_NS = 2 * 10**9


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        status = os.fstat(file.fileno())
        is_settled = time.time_ns() - status.st_ctime_ns > _CLOCK_STEP_NS
        if status.st_size < _WORTH_REMEMBERING or not is_settled:
            return hashlib.file_digest(file, "sha256").hexdigest()
        record = cache_root() / "digests" / hashlib.sha256(os.fsencode(path)).hexdigest()
        stamp = f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} "
        with contextlib.suppress(OSError, ValueError):
            if len(digest := record.read_text("ascii").removeprefix(stamp)) == 64:
                return digest
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    # The cache may be read-only, as on a compute node.
    with contextlib.suppress(OSError):
        replace_files({record: f"{stamp}{digest}".encode()})
    return digest
