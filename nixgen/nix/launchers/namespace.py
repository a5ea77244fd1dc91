"""`namespace.py STORE COMMAND...` mounts STORE at /nix/store, and becomes COMMAND.

It is a program of its own because a process with threads cannot enter a user namespace.
"""

import ctypes
import fcntl
import os
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

_STORE = Path("/nix/store")
_CLONE_NEWNS, _CLONE_NEWUSER = 0x20000, 0x10000000
_RDONLY, _REMOUNT, _BIND, _MOVE, _REC, _SLAVE = 0x1, 0x20, 0x1000, 0x2000, 0x4000, 0x80000
_SECONDS_FOR_OTHER_RANKS = 10

_libc = ctypes.CDLL(None, use_errno=True)


def _check(status: int, action: str) -> None:
    if status:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), action)


def _mount(
    source: str | Path, target: str | Path, flags: int, kind: str = "", data: str = ""
) -> None:
    names = map(os.fsencode, (source, target, kind))
    _check(_libc.mount(*names, ctypes.c_ulong(flags), os.fsencode(data)), f"mounting {target}")


def _wait_for_other_ranks() -> None:
    """Locks /proc, which every node has its own of, until this process becomes the command."""
    descriptor, deadline = (
        os.open("/proc", os.O_RDONLY),
        time.monotonic() + _SECONDS_FOR_OTHER_RANKS,
    )
    while time.monotonic() < deadline:
        with suppress(BlockingIOError):
            return fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        time.sleep(0.005)
    return None


def _join_other_ranks(store: Path) -> bool:
    """Enters the user namespace of a process of this user's that has `store` mounted.

    MPI's ranks read each other's memory, which Linux forbids between two user namespaces.
    """
    mounted, same_user = store.stat(), [str(os.geteuid()), str(os.geteuid()), "1"]
    for process in Path("/proc").iterdir():
        with suppress(OSError):
            if (
                process.name.isdigit()
                and os.path.samestat(mounted, (process / "root/nix/store").stat())
                and (process / "uid_map").read_text().split() == same_user
            ):
                with (process / "ns/user").open("rb") as namespace:
                    if _libc.setns(namespace.fileno(), _CLONE_NEWUSER) == 0:
                        return True
    return False


def _enter_user_namespace(store: Path) -> None:
    _wait_for_other_ranks()
    if not _join_other_ranks(store):
        user, group = os.geteuid(), os.getegid()
        _check(_libc.unshare(_CLONE_NEWUSER), "making a user namespace")
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
        Path("/proc/self/gid_map").write_text(f"{group} {group} 1")


def _mount_over_hosts_store(store: Path) -> None:
    # On NixOS, the host's own programs and its driver are in the store too.
    if Path("/bin/sh").resolve().is_relative_to(_STORE):
        with suppress(OSError):
            return _mount("overlay", _STORE, _RDONLY, "overlay", f"lowerdir={store}:{_STORE}")
    return _mount(store, _STORE, _BIND | _REC)


def _mount_in_new_root(store: Path) -> None:
    """Only root could create /nix, so this makes a root folder that has it and all the rest."""
    start = Path.cwd()
    # Moved on top of the old root, as a plain chroot would forbid the command its own namespaces.
    _mount("tmpfs", "/proc", 0, "tmpfs", "mode=755")
    os.chdir("/proc")
    _mount(".", "/", _MOVE)
    Path("nix/store").mkdir(parents=True)
    _mount(store, "nix/store", _BIND | _REC)
    for entry in os.scandir("/"):
        # An empty /nix is left out like this, and so is what the user cannot reach.
        with suppress(OSError):
            copy = Path(entry.name)
            if entry.is_symlink():
                copy.symlink_to(Path(entry).readlink())
                continue
            copy.mkdir() if entry.is_dir() else copy.touch()
            _mount(entry.path, copy, _BIND | _REC)
    _mount("", ".", _REMOUNT | _BIND | _RDONLY)
    os.chroot(".")
    os.chdir(start)


def main(store: Path, command: list[str]) -> None:
    # Root needs no user namespace, and would lose its rights in one.
    if _libc.unshare(_CLONE_NEWNS):
        _enter_user_namespace(store)
        _check(_libc.unshare(_CLONE_NEWNS), "making a mount namespace")
    # The host's later mounts, such as an automounter's, still arrive.
    _mount("", "/", _SLAVE | _REC)
    if _STORE.is_dir():
        _mount_over_hosts_store(store)
    else:
        _mount_in_new_root(store)
    # Python ignores these two signals, and the command would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(command[0], command)


if __name__ == "__main__":
    try:
        main(Path(sys.argv[1]), sys.argv[2:])
    except OSError as error:
        sys.exit(
            f"error: cannot put {sys.argv[1]} at {_STORE}: {error}\n"
            "  With nix-portable, NP_RUNTIME=proot does without namespaces."
        )
