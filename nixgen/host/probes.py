"""Tries on a file system what Nix and nixgen will do there. Each probe takes an empty folder."""

import fcntl
import os
import sqlite3
import subprocess
from contextlib import closing, suppress
from pathlib import Path


def runs_programs(folder: Path) -> bool:
    program = folder / "program"
    program.write_text("#!/bin/sh\n")
    with suppress(OSError):
        program.chmod(0o755)
        return subprocess.run([program]).returncode == 0
    return False


def has_symbolic_links(folder: Path) -> bool:
    with suppress(OSError):
        (folder / "link").symlink_to("/nix/store")
    return (folder / "link").is_symlink()


def keeps_modes(folder: Path) -> bool:
    (file := folder / "plain").touch()
    with suppress(OSError):
        file.chmod(0o444)
    return not file.stat().st_mode & 0o111


def tells_case_apart(folder: Path) -> bool:
    (folder / "case").touch()
    return not (folder / "CASE").exists()


def has_locks(folder: Path) -> bool:
    with (folder / "lock").open("w") as file, suppress(OSError):
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return True
    return False


def has_write_ahead_logs(folder: Path) -> bool:
    """SQLite needs byte-range locks and a shared mapping for those."""
    with suppress(sqlite3.Error), closing(sqlite3.connect(folder / "db", timeout=5)) as database:
        database.executescript("pragma journal_mode = wal; create table probe (x)")
        return True
    return False


def fixed_attributes(folder: Path) -> list[str]:
    """Returns the extended attributes that a new file gets, and that its owner cannot remove."""
    (file := folder / "attributes").touch(0o444)
    names, fixed = [], []
    with suppress(OSError):
        names = os.listxattr(file)
    for name in names:
        try:
            os.removexattr(file, name)
        except OSError:
            fixed.append(name)
    return fixed
