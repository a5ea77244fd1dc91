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
    """Their own variables, unless the user has set those."""
    wait = str(seconds())
    ours = {
        "GIT_HTTP_LOW_SPEED_LIMIT": "1",
        "GIT_HTTP_LOW_SPEED_TIME": wait,
        "UV_HTTP_TIMEOUT": wait,
    }
    return {name: os.environ.get(name, value) for name, value in ours.items()}


@contextlib.contextmanager
def ended_if_idle(process: subprocess.Popen[bytes], wait: float) -> Iterator[threading.Event]:
    """For a program with no time limit of its own. The event says that it had to be ended."""
    is_done, was_ended = threading.Event(), threading.Event()

    def watch() -> None:
        moved, since = 0, time.monotonic()
        # The file goes when the process does.
        with contextlib.suppress(OSError):
            while not is_done.wait(wait / 10):
                counts = re.findall(r"char: (\d+)", Path(f"/proc/{process.pid}/io").read_text())
                # An idle Go program still passes a few bytes to itself.
                if (now := sum(map(int, counts))) > moved + 4096:
                    moved, since = now, time.monotonic()
                elif time.monotonic() - since > wait:
                    was_ended.set()
                    process.kill()

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield was_ended
    finally:
        is_done.set()
