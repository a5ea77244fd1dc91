"""A command from a relocated store behaves as if it had been started directly, in each runtime."""

import errno
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from support.login_nodes import login_node
from support.nixes import PROOT

PYTHON = "/nix/store/python"
BECOME = """
import pathlib, sys
from nixgen.nix.mounting import become
become(pathlib.Path(sys.argv[1]), sys.argv[2:])
"""
# Starts the rest as a launcher such as srun does. It prints the pid, and at last the status.
LAUNCH = """
import subprocess, sys
rank = subprocess.Popen(sys.argv[1:], close_fds=False, start_new_session=True)
print(rank.pid, flush=True)
print(rank.wait())
"""
RUNTIMES = ["nix", "bwrap", "proot"]


@pytest.fixture
def root(tmp_path):
    (tmp_path / "nix/store").mkdir(parents=True)
    (tmp_path / "nix/store/python").symlink_to(Path(sys.executable).resolve())
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/proot").symlink_to(PROOT)
    return tmp_path


def in_store(root, code, *arguments):
    return [sys.executable, "-c", BECOME, root, PYTHON, "-Suc", code, *map(str, arguments)]


def launch(runtime, command, **options):
    """Only bwrap must be asked for: it is chosen where nothing else may make a namespace."""
    node = login_node(namespaces=runtime != "proot")
    asking = ["env", "NP_RUNTIME=bwrap"] if runtime == "bwrap" else []
    words = [*node, *asking, sys.executable, "-Sc", LAUNCH, *command]
    process = subprocess.Popen(words, stdout=subprocess.PIPE, text=True, **options)
    return process, int(process.stdout.readline())


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_it_has_the_callers_variables_files_sockets_and_folders(root, runtime):
    code = """if True:
        import json, os, socket, sys
        os.write(int(sys.argv[1]), b"inherited")
        with socket.socket(socket.AF_UNIX) as pmix:
            pmix.connect(os.path.abspath("pmix"))
        inodes = [os.stat(name).st_ino for name in ("/dev/shm", "/tmp", "/etc/ld.so.cache", ".")]
        open("/dev/null", "w").close()
        signals = [line for line in open("/proc/self/status") if line.startswith("SigBlk")]
        descriptors = os.listdir("/proc/self/fd")
        print(json.dumps([dict(os.environ), os.getuid(), inodes, signals, len(descriptors)]))
        # This child ends last, and proot would exit as it does.
        if not os.fork():
            os.execvp("sleep", ["sleep", "0.1"])
        sys.exit(7)
    """
    variables = {"PATH": "/usr/bin", "SSL_CERT_FILE": "/mine", "a-b": "c\nd", "LC_CTYPE": "C.UTF-8"}
    with socket.socket(socket.AF_UNIX) as server, (root / "log").open("w") as log:
        server.bind(str(root / "pmix"))
        server.listen()
        options = {"env": variables, "cwd": root, "pass_fds": [log.fileno()]}
        process, _ = launch(runtime, in_store(root, code, log.fileno()), **options)
        report, status = process.stdout.read().splitlines()
        process.wait()
    seen, user, inodes, signals, descriptors = json.loads(report)
    assert (status, user, (root / "log").read_text()) == ("7", 1000, "inherited")
    assert {k: v for k, v in seen.items() if k not in ("PWD", "NP_RUNTIME")} == variables
    assert inodes == [Path(n).stat().st_ino for n in ("/dev/shm", "/tmp", "/etc/ld.so.cache", root)]
    assert (int(signals[0].split()[1], 16), descriptors) == (0, 5)


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_each_signal_arrives_once_and_the_last_ends_it(root, runtime):
    code = """if True:
        import signal
        awaited = [signal.SIGUSR1, signal.SIGQUIT, signal.SIGINT]
        signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
        print("ready")
        while True:
            print(signal.sigwait(awaited).name)
    """
    process, pid = launch(runtime, in_store(root, code), stderr=subprocess.STDOUT)
    assert process.stdout.readline() == "ready\n"
    for send, number in [
        (os.kill, signal.SIGUSR1),
        (os.killpg, signal.SIGUSR1),
        (os.killpg, signal.SIGQUIT),
        (os.kill, signal.SIGINT),
    ]:
        send(pid, number)
        assert process.stdout.readline() == f"{number.name}\n"
    os.kill(pid, signal.SIGTERM)
    assert process.communicate()[0] == f"{-signal.SIGTERM}\n"


def test_sigkill_leaves_nothing_running_under_proot(root):
    process, pid = launch("proot", in_store(root, "import signal; print(); signal.pause()"))
    process.stdout.readline()
    os.kill(pid, signal.SIGKILL)
    # The pipe closes only when every process has ended.
    assert process.communicate(timeout=60)[0] == f"{-signal.SIGKILL}\n"


def test_calls_that_proot_would_not_translate_are_absent(root):
    code = """if True:
        import ctypes, os, threading
        libc = ctypes.CDLL(None, use_errno=True)
        io_uring_setup, openat2, fchmodat2 = 425, 437, 452
        for call in (io_uring_setup, openat2, fchmodat2):
            libc.syscall(call, -100, b"/nix/store/python", 0, 0)
            print(ctypes.get_errno())
        thread = threading.Thread(target=os.chdir, args=["/nix/store"])
        thread.start(), thread.join()
        print(os.getcwd())
    """
    process, _ = launch("proot", in_store(root, code))
    assert process.stdout.read().split() == [*[str(errno.ENOSYS)] * 3, "/nix/store", "0"]
    process.wait()


def test_ranks_can_read_each_others_memory_and_make_namespaces(root):
    code = """if True:
        import os, subprocess, time
        open(f"ranks/{os.getpid()}", "w").close()
        while len(ranks := os.listdir("ranks")) < 2:
            time.sleep(0.01)
        try:
            for rank in ranks:
                open(f"/proc/{rank}/mem", "rb").close()
            os.write(1, b"%d " % subprocess.call(["unshare", "--user", "true"]))
        finally:
            open(f"done/{os.getpid()}", "w").close()
            while len(os.listdir("done")) < 2:
                time.sleep(0.01)
    """
    for name in ("ranks", "done"):
        (root / name).mkdir()
    both = ["sh", "-c", '"$@" & "$@"; wait', "-", *in_store(root, code)]
    command = [*login_node(namespaces=True), *both]
    assert subprocess.check_output(command, cwd=root, text=True, timeout=120) == "0 0 "


def test_a_host_whose_own_programs_are_in_its_store_keeps_them(root):
    """As on NixOS."""
    (root / "hosts").mkdir()
    shutil.copy("/bin/sh", root / "hosts/sh")
    node = login_node(namespaces=True)
    at = node.index("/bin")
    mounts = ["--bind", root / "hosts", "/nix/store", "--symlink", "/nix/store/sh", "/bin/sh"]
    node[at - 2 : at + 1] = mounts
    command = [*node, *in_store(root, "import os; os.system('echo /nix/store/*')")]
    assert subprocess.check_output(command, text=True) == "/nix/store/python /nix/store/sh\n"


def test_with_neither_namespaces_nor_proot_the_error_says_so(root):
    (root / "bin/proot").unlink()
    command = [*login_node(namespaces=False), "env", "PATH=", *in_store(root, "")]
    assert (
        "has no user namespaces" in subprocess.run(command, capture_output=True, text=True).stderr
    )
