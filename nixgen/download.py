"""Downloads into nixgen's cache, where files are named by their hash."""

import contextlib
import hashlib
import http.client
import shutil
import tempfile
import time
import urllib.error
import urllib.request
from pathlib import Path

from nixgen import __version__, console, mirrors
from nixgen.errors import NixgenError
from nixgen.files import cache_folder

_ATTEMPTS = 3
_TIMEOUT_SECONDS = 60


class DownloadError(NixgenError):
    def __init__(self, url: str, reason: str) -> None:
        super().__init__(
            f"cannot download {url}: {reason}", "Check the address and the network, then try again."
        )


def download(url: str, sha256: str | None = None, *, offline: bool = False) -> Path:
    """The file at `url` or a `mirror://`, which must have the hash `sha256` if one is given."""
    folder = cache_folder("downloads")
    if sha256 and (folder / sha256).exists():
        return folder / sha256
    if offline:
        raise DownloadError(url, "it is not in the cache, and --offline was given")

    *preferred, last = mirrors.addresses(url) or [url]
    for address in preferred:
        with contextlib.suppress(DownloadError):
            return _download_to(folder, address, sha256)
    return _download_to(folder, last, sha256)


def _download_to(folder: Path, url: str, sha256: str | None) -> Path:
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        draft = Path(scratch, "draft")
        with console.working(f"Downloading {url.rpartition('/')[2]}"):
            _fetch(url, draft)
        with draft.open("rb") as stream:
            found = hashlib.file_digest(stream, "sha256").hexdigest()
        if sha256 and found != sha256:
            raise DownloadError(url, f"its SHA-256 is {found}, not {sha256}")
        return draft.replace(folder / found)


def _fetch(url: str, target: Path) -> None:
    request = urllib.request.Request(url, headers={"User-Agent": f"nixgen/{__version__}"})
    for attempt in range(1, _ATTEMPTS + 1):
        try:
            with (
                urllib.request.urlopen(request, timeout=_TIMEOUT_SECONDS) as response,
                target.open("wb") as file,
            ):
                shutil.copyfileobj(response, file)
                if missing := getattr(response, "length", None):
                    raise http.client.IncompleteRead(b"", missing)
            return
        except (OSError, http.client.HTTPException) as error:
            if attempt == _ATTEMPTS or not _may_pass(error):
                raise DownloadError(url, str(getattr(error, "reason", error))) from error
            time.sleep(attempt)


def _may_pass(error: Exception) -> bool:
    if isinstance(error, urllib.error.HTTPError):
        return error.code == 429 or error.code >= 500
    return isinstance(error, TimeoutError | ConnectionError | http.client.HTTPException)
