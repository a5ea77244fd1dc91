"""The tiers' own rules."""

import os
import socket
import subprocess

import pytest

from support.projects import REPOSITORY


@pytest.mark.skipif(os.geteuid() != 0, reason="only root's tests are cut off from the network")
def test_this_tier_and_its_programs_have_only_loopback():
    assert set(interfaces_that_are_up()) == {"lo"}
    with socket.create_server(("127.0.0.1", 0)) as server:
        socket.create_connection(server.getsockname()).close()


def interfaces_that_are_up():
    listing = subprocess.check_output(["ip", "-brief", "link", "show", "up"], text=True)
    return [line.split()[0] for line in listing.splitlines()]


def test_every_test_file_is_in_a_tier():
    tests = REPOSITORY / "tests"
    tiers = {file.relative_to(tests).parts[0] for file in tests.rglob("test_*.py")}
    assert tiers == {"unit", "eval", "build", "heavy"}
