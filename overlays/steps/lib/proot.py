"""Keeps programs under proot away from the system calls that it does not understand.

proot rewrites the paths in the calls that it knows, and passes any other call on as it is. So
glibc's `fchmodat2` looks for /nix on the host, and `cp -r` fails. Every program falls back to
older calls on a kernel that lacks the newer ones, so a seccomp filter makes them seem absent.
"""

import errno
import os
import struct
from pathlib import Path

# The calls of Linux 5.1 and later, which have one number on every CPU. Those with paths include
# io_uring, openat2 and fchmodat2. After a clone3, proot takes a thread for a process.
_FIRST_NEWER_CALL = 424
# pidfd_send_signal, pidfd_open, close_range and pidfd_getfd, which take no path.
_HARMLESS_CALLS = (424, 434, 436, 438)

_LOAD, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x15, 0x35, 0x06
_ALLOW, _ABSENT = 0x7FFF0000, 0x00050000 | errno.ENOSYS
_PR_SET_SECCOMP, _SECCOMP_MODE_FILTER, _PR_SET_NO_NEW_PRIVS = 22, 2, 38


def may_be_under_proot() -> bool:
    status = Path("/proc/self/status")
    return status.exists() and b"\nTracerPid:\t0\n" not in status.read_bytes()


def hide_untranslated_calls() -> None:
    """Holds for this thread and all that it starts."""
    import ctypes

    rules = [(_IF_EQUAL, number, _ALLOW) for number in _HARMLESS_CALLS]
    rules += [(_IF_AT_LEAST, _FIRST_NEWER_CALL, _ABSENT)]
    instructions = [(_LOAD, 0, 0, 0)]
    for test, number, answer in rules:
        instructions += [(test, 0, 1, number), (_RETURN, 0, 0, answer)]
    instructions += [(_RETURN, 0, 0, _ALLOW)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *one) for one in instructions))
    program = struct.pack("HP", len(instructions), ctypes.addressof(code))

    prctl = ctypes.CDLL(None, use_errno=True).prctl
    prctl.argtypes = [ctypes.c_int, ctypes.c_ulong, ctypes.c_char_p, ctypes.c_ulong, ctypes.c_ulong]
    prctl(_PR_SET_NO_NEW_PRIVS, 1, None, 0, 0)
    failed = prctl(_PR_SET_SECCOMP, _SECCOMP_MODE_FILTER, program, 0, 0)
    # A kernel without seccomp is most likely too old for the newer calls as well.
    if failed and (error := ctypes.get_errno()) != errno.EINVAL:
        raise OSError(error, os.strerror(error), "a seccomp filter")
