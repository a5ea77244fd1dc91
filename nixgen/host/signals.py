"""Stops the command and all its child processes on SIGHUP, SIGINT or SIGTERM."""

import contextlib
import os
import signal
import threading
from types import FrameType

from nixgen.host.scratch import remove_scratch_folders

_SIGNALS = (signal.SIGHUP, signal.SIGINT, signal.SIGTERM)
_SECONDS_FOR_CHILDREN = 5
_SECONDS_FOR_THREADS = 2


class Stopped(KeyboardInterrupt):
    def __init__(self, number: int) -> None:
        self.exit_code = 128 + number


def stop_on_signals() -> None:
    for number in _SIGNALS:
        # A signal that is already ignored, as under nohup, stays ignored.
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _stop)


def _stop(number: int, _frame: FrameType | None) -> None:
    # A second signal must not interrupt the cleanup.
    for other in _SIGNALS:
        signal.signal(other, lambda *_: None)
    terminate_children()
    stopped = Stopped(number)
    # A download thread cannot be interrupted, and its thread pool would wait for it.
    threading.Timer(_SECONDS_FOR_THREADS, _exit_now, [stopped.exit_code]).start()
    raise stopped


def _exit_now(exit_code: int) -> None:
    terminate_children()
    remove_scratch_folders()
    os._exit(exit_code)


def terminate_children() -> None:
    """Signals each child process separately.

    They have no process group of their own, since they could then not prompt for a password.
    """
    if not _has_children():
        return

    import psutil

    children = psutil.Process().children(recursive=True)
    for end in (psutil.Process.terminate, psutil.Process.kill):
        for child in children:
            with contextlib.suppress(psutil.Error):
                end(child)
        children = psutil.wait_procs(children, timeout=_SECONDS_FOR_CHILDREN)[1]


def _has_children() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True
