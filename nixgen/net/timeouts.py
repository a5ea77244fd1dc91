"""How long nixgen waits for a server that has gone silent."""

import contextlib
import os
import re
import subprocess
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from nixgen.errors import Line, refusal

_VARIABLE = "NIXGEN_TIMEOUT"
WAY_OUT = f"Check the address and the network, then try again. {_VARIABLE} sets the wait."


def seconds() -> int:
    written = os.environ.get(_VARIABLE) or "60"
    if not re.fullmatch("[1-9][0-9]{0,5}", written):
        raise refusal(Line(_VARIABLE), f"{written!r} is not a number of seconds", "Write one: 300.")
    return int(written)


def for_git_and_uv() -> dict[str, str]:
    """The same timeout in git's and uv's variables, except those that the user has set."""
    timeout = str(seconds())
    ours = {
        "GIT_HTTP_LOW_SPEED_LIMIT": "1",
        "GIT_HTTP_LOW_SPEED_TIME": timeout,
        "UV_HTTP_TIMEOUT": timeout,
    }
    return {name: os.environ.get(name, value) for name, value in ours.items()}


@contextlib.contextmanager
def ended_if_idle(process: subprocess.Popen[bytes], wait: float) -> Iterator[threading.Event]:
    """Kills `process` after `wait` seconds without I/O, and then sets the event."""
    is_done, was_killed = threading.Event(), threading.Event()

    def watch() -> None:
        transferred, since = 0, time.monotonic()
        # The file in /proc disappears when the process exits.
        with contextlib.suppress(OSError):
            while not is_done.wait(wait / 10):
                counts = re.findall(r"char: (\d+)", Path(f"/proc/{process.pid}/io").read_text())
                # An idle Go program still reads and writes a few bytes.
                if (now := sum(map(int, counts))) > transferred + 4096:
                    transferred, since = now, time.monotonic()
                elif time.monotonic() - since > wait:
                    was_killed.set()
                    process.kill()

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield was_killed
    finally:
        is_done.set()
