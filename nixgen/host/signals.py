"""Ending a command on a signal, with all that it started."""

import contextlib
import os
import signal
import threading
from types import FrameType

from nixgen.host.scratch import remove_all_open

_SIGNALS = (signal.SIGHUP, signal.SIGINT, signal.SIGTERM)
_SECONDS_TO_TIDY_UP = 5
_SECONDS_FOR_THREADS = 2


class Stopped(KeyboardInterrupt):
    def __init__(self, number: int) -> None:
        self.exit_code = 128 + number


def stop_on_signals() -> None:
    for number in _SIGNALS:
        # As under nohup.
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _stop)


def _stop(number: int, _frame: FrameType | None) -> None:
    # A second signal must not cut the tidying up short.
    for other in _SIGNALS:
        signal.signal(other, lambda *_: None)
    end_children()
    stopped = Stopped(number)
    # A thread that downloads cannot be interrupted, and its pool would wait for it.
    threading.Timer(_SECONDS_FOR_THREADS, _end_now, [stopped.exit_code]).start()
    raise stopped


def _end_now(exit_code: int) -> None:
    end_children()
    remove_all_open()
    os._exit(exit_code)


def end_children() -> None:
    """One by one. In a process group of their own, they could not ask for a password."""
    if not _has_children():
        return

    import psutil

    children = psutil.Process().children(recursive=True)
    for end in (psutil.Process.terminate, psutil.Process.kill):
        for child in children:
            with contextlib.suppress(psutil.Error):
                end(child)
        children = psutil.wait_procs(children, timeout=_SECONDS_TO_TIDY_UP)[1]


def _has_children() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True
