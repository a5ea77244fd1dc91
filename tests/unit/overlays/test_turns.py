"""The lock that the nodes of a cluster share."""

import subprocess
import sys
import threading

import pytest

from nixgen.overlays.steps.lib import turns
from nixgen.overlays.steps.lib.turns import turn

START = """
import pathlib, sys, time
from nixgen.overlays.steps.lib import turns
lock = pathlib.Path(sys.argv[1])
"""
COUNT = """
for _ in range(10):
    with turns.turn(lock):
        number = int(lock.with_name("count").read_text())
        time.sleep(0.001)
        lock.with_name("count").write_text(str(number + 1))
"""
HOLD = """
turns._SECONDS_BETWEEN_BEATS = 0.01
with turns.turn(lock):
    print(flush=True)
    sys.stdin.read()
"""


@pytest.fixture
def lock(tmp_path):
    return tmp_path / "lock"


@pytest.fixture
def holder(lock):
    command = [sys.executable, "-c", START + HOLD, lock]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        yield process


def test_one_process_at_a_time_and_nothing_is_left(lock, tmp_path):
    (tmp_path / "count").write_text("0")
    started = [subprocess.Popen([sys.executable, "-c", START + COUNT, lock]) for _ in range(3)]
    assert [process.wait() for process in started] == [0] * 3
    assert (tmp_path / "count").read_text() == "30"
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["count", "lock"]


def test_its_holder_can_take_it_again(lock):
    with turn(lock):
        with turn(lock):
            pass
        assert len([*lock.iterdir()]) == 1
    assert not [*lock.iterdir()]


def test_a_holder_keeps_it_while_it_lives_and_no_longer(lock, holder, monkeypatch):
    held, is_needless = [*lock.iterdir()], threading.Event()
    with monkeypatch.context() as patch:
        patch.setattr(turns, "SECONDS_UNTIL_ABANDONED", 0.5)
        threading.Timer(1, is_needless.set).start()
        with turn(lock, unless=is_needless.is_set):
            assert [*lock.iterdir()] == held
    holder.kill()
    holder.wait()
    monkeypatch.setattr(turns, "SECONDS_UNTIL_ABANDONED", float("inf"))
    with turn(lock):
        assert [*lock.iterdir()] != held


def test_a_node_that_has_fallen_silent_loses_it(lock, monkeypatch, capsys):
    lock.mkdir()
    (lock / "node7,1,1,a").touch()
    monkeypatch.setattr(turns, "SECONDS_UNTIL_ABANDONED", 0.1)
    monkeypatch.setattr(turns, "_SECONDS_IN_SILENCE", 0)
    with turn(lock):
        assert not (lock / "node7,1,1,a").exists()
    assert capsys.readouterr().err == "Waiting for another nixgen, on node7...\n"
