"""`relay.py outside RUNTIME... -- COMMAND...` runs COMMAND under proot or bwrap, as if it were it.

Both stay as the parent of what they run. proot ignores SIGTERM, and exits with the status of
whichever process ended last. bwrap dies of a signal without passing it on. So this script runs on
both sides of the runtime, and carries the variables and signals in and the exit status out.
"""

import marshal
import os
import resource
import runpy
import signal
import socket
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

_JOB_CONTROL = {signal.SIGCHLD, signal.SIGCONT, signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU}
_RELAYED = signal.valid_signals() - _JOB_CONTROL - {signal.SIGKILL, signal.SIGSTOP}
_SECONDS_FOR_A_BROADCAST = 0.1
_SECONDS_FOR_THE_RUNTIME = 2


def _send(channel: socket.socket, value: Any) -> None:
    data = marshal.dumps(value)
    with suppress(ConnectionError):
        channel.sendall(len(data).to_bytes(4) + data)


def _receive(channel: socket.socket) -> Any:
    """Returns None once the other side has gone."""
    with suppress(ConnectionError):
        if size := int.from_bytes(channel.recv(4, socket.MSG_WAITALL)):
            return marshal.loads(channel.recv(size, socket.MSG_WAITALL))
    return None


def _start(command: list[str], variables: dict[bytes, bytes], blocked: set[int]) -> int:
    if child := os.fork():
        return child
    # Python ignores these two signals, and the command would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, blocked)
    try:
        os.execvpe(command[0], command, variables)
    except OSError as error:
        print(f"error: cannot run {command[0]}: {error.strerror}", file=sys.stderr, flush=True)
        os._exit(127)


def outside(runtime: list[str], command: list[str]) -> NoReturn:
    # They stay blocked in the runtime, which then neither dies of them nor answers them.
    blocked = {int(number) for number in signal.pthread_sigmask(signal.SIG_BLOCK, _RELAYED)}
    channel, other_end = socket.socketpair()
    other_end.set_inheritable(True)
    inner = [sys.executable, "-ISB", __file__, "inside", str(other_end.fileno()), *command]
    # proot's own use of seccomp keeps programs from starting on some kernels.
    variables = {b"PROOT_NO_SECCOMP": b"1", **os.environb}
    child = _start([*runtime, *inner], variables, blocked | _RELAYED)
    other_end.close()
    # A setuid bwrap would drop some of the variables.
    _send(channel, (dict(os.environb), blocked))

    def pass_signals_in() -> None:
        while True:
            _send(channel, int(signal.sigwait(_RELAYED)))

    threading.Thread(target=pass_signals_in, daemon=True).start()
    status = _receive(channel)
    # The runtime removes its temporary files now, unless the command has left a daemon in it.
    reaping = threading.Thread(target=os.waitpid, args=(child, 0), daemon=True)
    reaping.start()
    reaping.join(_SECONDS_FOR_THE_RUNTIME)
    if status is None:
        sys.exit(f"error: {runtime[0]} ended before the command did")
    if status < 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with suppress(OSError):
            signal.signal(-status, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [-status])
        signal.raise_signal(-status)
    os._exit(status)


def inside(channel: socket.socket, command: list[str]) -> NoReturn:
    channel.set_inheritable(False)
    proot = runpy.run_path(str(Path(__file__).parents[2] / "overlays/steps/lib/proot.py"))
    if proot["may_be_under_proot"]():
        proot["hide_untranslated_calls"]()
    variables, blocked = _receive(channel) or sys.exit(1)
    # What was sent to every process so far has missed the command.
    while signal.sigtimedwait(_RELAYED, 0):
        pass
    child = _start(command, variables, blocked)

    def deliver_signals() -> None:
        with suppress(ProcessLookupError):
            while number := _receive(channel):
                # A terminal and Slurm signal every process, so the command has that signal already.
                if signal.sigtimedwait([number], _SECONDS_FOR_A_BROADCAST) is None:
                    os.kill(child, number)
            os.kill(child, signal.SIGKILL)

    threading.Thread(target=deliver_signals, daemon=True).start()
    _send(channel, os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    os._exit(0)


if __name__ == "__main__":
    side, *words = sys.argv[1:]
    if side == "inside":
        inside(socket.socket(fileno=int(words[0])), words[1:])
    outside(words[: words.index("--")], words[words.index("--") + 1 :])
