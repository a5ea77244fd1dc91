"""Runs nixgen in a fork of a Python that has imported it already.

The imports take half a second or more, and the tests run nixgen hundreds of times. Each command is
still a process of its own, with its own variables, folder, output and exit status.
"""

import multiprocessing
import os
import pkgutil
import re
import subprocess
import sys
import tempfile
import threading
from functools import cache
from pathlib import Path

from support import offline


def _read_at_start(variables):
    starts = ("PYTHON", "LC_", "LANG", "LD_")
    return {name: value for name, value in variables.items() if name.startswith(starts)}


_SERVERS_VARIABLES = _read_at_start(os.environ)


def can_serve(variables):
    """Whether a fork would behave as a new Python does with these variables."""
    # multiprocessing can lose an exit status when several threads start processes.
    is_main_thread = threading.current_thread() is threading.main_thread()
    return is_main_thread and _read_at_start(variables) == _SERVERS_VARIABLES


def run_nixgen(arguments, folder, variables):
    words = ["nixgen", *map(os.fspath, arguments)]
    with tempfile.TemporaryDirectory() as scratch:
        outputs = Path(scratch, "stdout"), Path(scratch, "stderr")
        process = _fork_server().Process(
            target=_in_the_fork, args=(words, folder, variables, outputs, offline.own_namespace())
        )
        process.start()
        try:
            process.join()
        finally:
            process.kill()
        texts = (file.read_text() for file in outputs)
        return subprocess.CompletedProcess(words, process.exitcode, *texts)


@cache
def _fork_server():
    import nixgen

    modules = (module.name for module in pkgutil.walk_packages(nixgen.__path__, "nixgen."))
    # Not the scripts, which do their work when they are imported.
    libraries = [name for name in modules if not re.search("__main__|overlays|stand_in", name)]
    context = multiprocessing.get_context("forkserver")
    # Each fork runs the main script's imports again, and those are pytest's.
    context.set_forkserver_preload(["pytest", *libraries])
    return context


def _in_the_fork(words, folder, variables, outputs, network):
    from nixgen.cli import run

    for descriptor, file in enumerate(outputs, start=1):
        os.dup2(os.open(file, os.O_WRONLY | os.O_CREAT | os.O_APPEND), descriptor)
    offline.enter(network)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(variables)
    sys.argv, tempfile.tempdir = words, None
    run()
