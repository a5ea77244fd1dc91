"""What a build shows, in a log and on a terminal, and that downloads take none of its slots."""

import os
import pty
import re
import secrets
import subprocess
import threading

import pytest

from support.odd_wheels import Member, wheel_of
from support.servers import FileServer


@pytest.fixture
def with_new_wheels(locked, tmp_path):
    """Wheels that the store has never seen."""
    with FileServer(tmp_path / "served") as server:
        names = [f"new{secrets.token_hex(4)}" for _ in range(6)]
        for name in names:
            index = server.add_wheel(name, "1", files={f"{name}.py": ""})
        table = f'image.devel = false\n[python]\npackages = {names}\nindexes = ["{index}"]'
        locked.edit("[python]", table).nixgen("lock")
        yield locked, server, names


def test_a_log_has_one_plain_line_for_each_package_and_layer(with_new_wheels):
    project, _, names = with_new_wheels
    log = project.nixgen("build").stderr
    for name in names:
        assert len(re.findall(rf"^Installing {name}-1 \(\d+ of \d+\)$", log, re.MULTILINE)) == 1
    assert log.count("Packing layer record") == log.count("Downloading") == 1
    assert not re.search(r"[0-9a-z]{32}|\x1b|\r", log)
    layers = project.image.manifest["layers"]
    megabytes = round(sum(layer["size"] for layer in layers) / 1e6)
    assert re.search(rf"Built a:latest in .*: {megabytes} MB in {len(layers)} layers\n$", log)
    assert project.nixgen("build").stderr == ""


def test_a_terminal_shows_counts_and_bytes(with_new_wheels):
    project, _, _ = with_new_wheels
    screen, terminal = pty.openpty()
    env = os.environ | {"TERM": "xterm", "COLUMNS": "100"}
    with subprocess.Popen([*project.command, "build"], cwd=project.root, stderr=terminal, env=env):
        os.close(terminal)
        shown = b""
        with pytest.raises(OSError, match="Input/output"):
            while True:
                shown += os.read(screen, 1 << 16)
    os.close(screen)
    assert re.search(rb"Downloaded \d+ of \d+ files, \d+ MB of \d+ MB", shown)
    assert re.search(rb"Packed \d+ of \d+ layers", shown)
    assert b"Built a:latest in" in shown


def test_with_one_slot_packages_are_installed_while_a_download_waits(with_new_wheels):
    project, server, names = with_new_wheels
    released = server.held[f"/index/{names[0]}/"] = threading.Event()
    command = [*project.command, "build", "--", "--max-jobs", "1"]
    with subprocess.Popen(command, cwd=project.root, stderr=subprocess.PIPE, text=True) as build:
        giving_up = threading.Timer(300, released.set)
        giving_up.start()
        next(line for line in build.stderr if line.startswith(f"Installing {names[1]}"))
        assert not released.is_set()
        giving_up.cancel()
        released.set()
        build.communicate()
    assert build.returncode == 0


def test_a_failed_install_does_not_wait_for_the_downloads(with_new_wheels):
    project, server, names = with_new_wheels
    liar = f"liar{secrets.token_hex(4)}"
    wheel = wheel_of(liar, [Member("data", b"x", crc_error=1)])
    server.add_to_index(liar, f"{liar}-1.0-py3-none-any.whl", wheel)
    project.edit("packages = [", f'packages = ["{liar}", ').nixgen("lock")
    released = server.held[f"/index/{names[0]}/"] = threading.Event()
    giving_up = threading.Timer(300, released.set)
    giving_up.start()
    assert "stated CRC" in project.nixgen("build", status=1, NIXGEN_TIMEOUT="600").stderr
    assert not released.is_set()
    giving_up.cancel()
    released.set()
