"""A server on loopback that fails as a real one may, and a `lock` that is stopped at any point."""

import math
import os
import signal
import socketserver
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

FAULTS = ("stalls", "429", "500", "cuts off", "other bytes")
# Words of the advice for each, which the advice for no other may have.
WAYS_OUT = {"401": "login", "403": "login", "503": "down", "closed": "network"}


class _Faulty(socketserver.StreamRequestHandler):
    def handle(self):
        request = self.rfile.readline()
        # crane tries TLS first.
        if not request[:3].isalpha():
            return
        while self.rfile.readline().strip():
            pass
        self.server.asked.append(request.split()[1].decode())
        fault = self.server.fault if len(self.server.asked) <= self.server.times else "other bytes"
        if fault == "stalls":
            self.server.is_closing.wait()
            return
        status = fault if fault.isdigit() else "200"
        promised = 1000 if fault == "cuts off" else 11
        head = f"HTTP/1.1 {status} -\r\nContent-Length: {promised}\r\nContent-Type: text/html\r\n"
        self.wfile.write(f"{head}Connection: close\r\n\r\nother bytes".encode())


@contextmanager
def faulty_server(fault, times=math.inf):
    """Yields its address, and the paths that it is asked for. After `times` it answers whole."""
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Faulty) as server:
        server.fault, server.asked, server.is_closing = fault, [], threading.Event()
        server.times = times
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}", server.asked
        finally:
            server.is_closing.set()
            server.shutdown()


def lock_in_a_fork(root, stop_at=None, with_signal=signal.SIGKILL):
    """Returns its exit status. The signal comes just before its `stop_at`th change in `root`."""
    from nixgen.cli import main

    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    changes = []

    def count(event, arguments):
        is_write = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        is_change = is_write or event in ("os.rename", "os.remove", "os.mkdir")
        if is_change and str(arguments[0]).startswith(str(root)):
            changes.append(event)
            if len(changes) == stop_at:
                signal.raise_signal(with_signal)

    status = 70
    try:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        sys.addaudithook(count)
        main(["-C", str(root), "lock"])
    except SystemExit as ending:
        status = ending.code
    finally:
        os._exit(status)


def with_each_fault(attempt, faults=FAULTS, **behaviour):
    """Side by side, as most of the time is spent waiting."""

    def one(fault):
        with faulty_server(fault, **behaviour) as (url, asked):
            attempt(fault, url, asked)

    with ThreadPoolExecutor(len(faults)) as pool:
        list(pool.map(one, faults))


def with_each_refusal(attempt):
    """Calls `attempt` with each key of WAYS_OUT, and the address of a server that acts so."""

    def one(fault):
        with faulty_server(fault) as (url, _):
            attempt(fault, "http://127.0.0.1:9" if fault == "closed" else url)

    with ThreadPoolExecutor(len(WAYS_OUT)) as pool:
        list(pool.map(one, WAYS_OUT))
