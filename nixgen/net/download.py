"""Downloads into nixgen's cache, where files are named by their hash."""

import contextlib
import hashlib
from pathlib import Path

from nixgen.errors import NixgenError
from nixgen.host import console
from nixgen.host.files import cache_folder
from nixgen.host.scratch import scratch_folder
from nixgen.net import mirrors, timeouts
from nixgen.net.credentials import Logins
from nixgen.values import variables
from nixgen.values.addresses import without_login, without_secrets

AT_ONCE = 8
FROM_THE_ENVIRONMENT = Logins()

_followed: set[str] = set()


class DownloadError(NixgenError):
    def __init__(self, url: str, reason: str, status: int | None = None) -> None:
        way_out = timeouts.WAY_OUT
        if status in (401, 403):
            way_out = "Give its host a login in ~/.netrc, or check the one that it has."
        super().__init__(without_secrets(f"cannot download {url}: {reason}"), way_out)
        self.status = status


def download(
    url: str,
    sha256: str | None = None,
    *,
    offline: bool = False,
    quiet: bool = False,
    logins: Logins = FROM_THE_ENVIRONMENT,
) -> Path:
    """The file at `url` or a `mirror://`, which must have the hash `sha256` if one is given."""
    folder = cache_folder("downloads")
    if sha256 and (folder / sha256).exists():
        return folder / sha256
    if offline:
        raise DownloadError(url, "it is not in the cache, and --offline was given")
    progress = console.working(f"Downloading {url.rpartition('/')[2]}")
    with contextlib.nullcontext() if quiet else progress:
        return download_to(folder, url, sha256, logins)


def download_to(folder: Path, url: str, sha256: str | None, logins: Logins) -> Path:
    """As `download`, with no cache and no word of progress, and so safe in a thread."""
    *preferred, last = mirrors.addresses(url, logins)
    for address in preferred:
        with contextlib.suppress(DownloadError):
            return _checked(folder, address, sha256, logins)
    return _checked(folder, last, sha256, logins)


def download_end(url: str, size: int, target: Path, logins: Logins) -> None:
    """Writes the last `size` bytes of a file, or all where its server knows no ranges."""
    _fetch(mirrors.addresses(url, logins)[0], target, logins, Range=f"bytes=-{size}")


def for_another_client(address: str, logins: Logins, below: str = "", *, offline: bool) -> str:
    """`address`, expanded for uv, git or rattler, which ask for paths such as `below`.

    They follow any redirect, so nixgen first looks where one would take the variables.
    """
    expanded = variables.expanded(address)
    can_be_passed_on = "${" in without_login(address) and address.startswith("http")
    if can_be_passed_on and not offline and address not in _followed:
        from nixgen.net.transfer import follow

        path, mark, query = address.partition("#")[0].partition("?")
        follow((path.rstrip("/") + below if below else path) + mark + query, logins)
        _followed.add(address)
    return expanded


def _checked(folder: Path, url: str, sha256: str | None, logins: Logins) -> Path:
    with scratch_folder(folder) as scratch:
        draft = scratch / "draft"
        _fetch(url, draft, logins)
        with draft.open("rb") as stream:
            found = hashlib.file_digest(stream, "sha256").hexdigest()
        if sha256 and found != sha256:
            raise DownloadError(url, f"its SHA-256 is {found}, not {sha256}")
        return draft.replace(folder / found)


def _fetch(url: str, target: Path, logins: Logins, **headers: str) -> None:
    from nixgen.net.transfer import TransferError, fetch

    try:
        fetch(url, target, logins, headers)
    except TransferError as error:
        raise DownloadError(url, str(error), error.status) from None
