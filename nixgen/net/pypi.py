"""Where PyPI and its mirrors keep their files. uv is asked for this, once in each run."""

import re
import sys
import tempfile
import threading
import tomllib
from functools import cache
from pathlib import Path
from urllib.parse import urljoin

from nixgen.errors import NixgenError
from nixgen.values.addresses import keep_private, without_login

# PyPI stores a file under its BLAKE2 hash, and most of its mirrors keep that layout.
FILE = re.compile(r"(?P<base>.*/)(?P<path>[0-9a-f]{2}/[0-9a-f]{2}/[0-9a-f]{60}/[^/?#]+)([?#].*)?")

# Downloads ask from several threads, and uv's search for its own program is not thread-safe.
_ONE_AT_A_TIME = threading.Lock()


def public_index() -> str:
    """The URL of uv's default index. This needs no network."""
    with _ONE_AT_A_TIME:
        return _public_index()


@cache
def _public_index() -> str:
    answer = _compiled([], {}, "requirements.txt", "--offline", "--emit-index-url")
    if not (found := re.search(r"--index-url (\S+)", answer)):
        raise NixgenError("uv does not say where PyPI is", "Install nixgen again.")
    return found[1]


def public_files() -> str:
    """PyPI redirects requests for this folder to the host that has the files."""
    return urljoin(public_index(), "/packages/")


def files_of(index: str) -> str | None:
    """The base URL of a mirror's files, found by looking up pip. None unless laid out as PyPI."""
    with _ONE_AT_A_TIME:
        return _files_of(index)


@cache
def _files_of(index: str) -> str | None:
    settings: dict[str, object] = {
        "index": [{"url": index, "default": True}],
        "dependency-metadata": [{"name": "pip"}],
    }
    for pin in tomllib.loads(_compiled(["pip"], settings, "pylock.toml")).get("packages", ()):
        for wheel in pin.get("wheels", ()):
            if found := FILE.fullmatch(wheel.get("url", "")):
                keep_private(found["base"])
                return without_login(found["base"])
    return None


def _compiled(requirements: list[str], settings: dict[str, object], name: str, *more: str) -> str:
    from nixgen.net.uv_process import run_uv

    arguments = ["pip", "compile", "pyproject.toml", "--python", sys.executable, "-o", name, *more]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        result = run_uv(
            folder, arguments, requirements=requirements, settings=settings, cache="own"
        )
        return "" if result.returncode else (folder / name).read_text("utf-8")
