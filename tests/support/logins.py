"""A server behind a login, and a search for that login where it must not be."""

import base64
import secrets
import subprocess
from urllib.parse import quote

import pytest

from support.servers import FileServer

PASSWORD = f"p@ss/{secrets.token_hex(12)}"
LOGIN = f"reader:{PASSWORD}"
SPELLINGS = [PASSWORD[5:], base64.b64encode(LOGIN.encode()).decode()]


@pytest.fixture
def private(tmp_path):
    with FileServer(tmp_path / "served", LOGIN) as running:
        yield running


def with_login(url):
    return url.replace("://", f"://reader:{quote(PASSWORD, safe='')}@")


def assert_nowhere(*places, texts):
    patterns = [word for spelling in SPELLINGS for word in ("-e", spelling)]
    found = subprocess.run(["grep", "-rlF", *patterns, *places], capture_output=True, text=True)
    assert (found.stdout, found.returncode) == ("", 1)
    assert not [text for text in texts for spelling in SPELLINGS if spelling in text]
