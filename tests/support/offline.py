"""Cuts a test off from the network, by moving it to a network namespace with only loopback.

A namespace belongs to a thread, and is inherited by the threads and programs that it starts.
rattler's threads outlive the test that started them, so its tests belong in tests/build.
"""

import ctypes
import os
import subprocess
import threading
from contextlib import contextmanager
from functools import cache
from pathlib import Path

_CLONE_NEWNET = 0x40000000
_LIBC = ctypes.CDLL(None, use_errno=True)


def own_namespace():
    """A path by which another process can join this thread's namespace."""
    return Path(f"/proc/{os.getpid()}/task/{threading.get_native_id()}/ns/net")


def enter(namespace):
    if not namespace.samefile(own_namespace()):
        with namespace.open() as file:
            _check(_LIBC.setns(file.fileno(), _CLONE_NEWNET))


@contextmanager
def only_loopback():
    """Does nothing for a user who may not make a namespace. A test then says so."""
    with own_namespace().open() as outside:
        if (namespace := _loopback_namespace()) is None:
            yield
            return
        _check(_LIBC.setns(namespace, _CLONE_NEWNET))
        try:
            yield
        finally:
            _check(_LIBC.setns(outside.fileno(), _CLONE_NEWNET))


@cache
def _loopback_namespace():
    """One for all tests, so that a server can outlive the test that started it."""
    if _LIBC.unshare(_CLONE_NEWNET):
        return None
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    return os.open(own_namespace(), os.O_RDONLY)


def _check(status):
    if status:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
