"""Transfers one file over urllib3's pooled connections. Import it late, as that is slow.

Redirects and retries are not left to urllib3. Each redirect needs its own login, its own proxy and
a check that it leaks no variable, and urllib3 does not retry a body that breaks off.
"""

import contextlib
import errno
import http.client
import os
import shutil
import ssl
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote_to_bytes, urljoin, urlsplit

from urllib3 import BaseHTTPResponse, PoolManager, ProxyManager, exceptions, make_headers

from nixgen import __version__
from nixgen.net import timeouts
from nixgen.net.credentials import Logins
from nixgen.values import variables
from nixgen.values.addresses import origin, without_login

_ATTEMPTS = 3
_MAX_REDIRECTS = 10
_POOL_SIZE = 16
# A refused connection is not among these, as trying again would only delay the error.
_TRANSIENT = TimeoutError | ConnectionResetError | ssl.SSLEOFError | http.client.HTTPException


class TransferError(Exception):
    def __init__(
        self, reason: str, status: int | None = None, *, is_transient: bool = False
    ) -> None:
        super().__init__(reason)
        self.status, self.is_transient = status, is_transient


def fetch(url: str, target: Path, logins: Logins, headers: Mapping[str, str]) -> None:
    for attempt in range(1, _ATTEMPTS + 1):
        # A server that has dropped one idle connection may have dropped them all.
        connections = _shared_connections if attempt == 1 else _connections
        try:
            _fetch_once(url, target, logins, headers, connections)
            return
        except TransferError as error:
            if attempt == _ATTEMPTS or not error.is_transient:
                raise
        time.sleep(attempt)


def answers(url: str, logins: Logins) -> bool:
    """Whether there is a file at `url`. It tries once, and reads none of it."""
    try:
        if urlsplit(url).scheme in ("http", "https"):
            _get(url, logins, {}, _connections).close()
        else:
            urllib.request.urlopen(url, timeout=timeouts.seconds()).close()
    except (TransferError, OSError, ValueError, exceptions.HTTPError):
        return False
    return True


def check_redirects(url: str, logins: Logins) -> None:
    """Fails if a redirect would leak a variable of `url`. Any other failure is ignored."""
    with contextlib.suppress(TransferError, OSError, ValueError, exceptions.HTTPError):
        _get(url, logins, {}, _connections).close()


def _fetch_once(
    url: str,
    target: Path,
    logins: Logins,
    headers: Mapping[str, str],
    connections: Callable[[str | None], PoolManager],
) -> None:
    try:
        if urlsplit(url).scheme in ("http", "https"):
            body = _get(url, logins, headers, connections)
        else:
            # A site's mirror may be a folder.
            body = urllib.request.urlopen(url, timeout=timeouts.seconds())
            if url.startswith("file:") and "Range" in headers:
                start = body.seek(0, os.SEEK_END) + int(headers["Range"].removeprefix("bytes="))
                body.seek(max(0, start))
        with body, target.open("wb") as file:
            shutil.copyfileobj(body, file)
    except (OSError, ValueError, exceptions.HTTPError) as error:
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
            raise OSError(errno.ENOSPC, "No space left for a download", target.parent) from None
        cause = _unwrapped(error)
        reason = cause.reason if isinstance(cause, urllib.error.URLError) else cause
        status = 404 if isinstance(reason, FileNotFoundError) else None
        raise TransferError(
            str(reason), status, is_transient=isinstance(cause, _TRANSIENT)
        ) from error


def _get(
    written: str,
    logins: Logins,
    headers: Mapping[str, str],
    connections: Callable[[str | None], PoolManager],
) -> BaseHTTPResponse:
    """Chooses the login and the proxy anew at each redirect, which often leads to another host."""
    first = variables.expanded(written)
    url = without_login(first)
    for _ in range(_MAX_REDIRECTS):
        header = logins.header_for(first if origin(url) == origin(first) else url)
        login = {"Authorization": header} if header else {}
        response = connections(_proxy_for(url)).request(
            "GET",
            url,
            headers={"User-Agent": f"nixgen/{__version__}", **headers, **login},
            timeout=timeouts.seconds(),
            retries=False,
            redirect=False,
            preload_content=False,
            # Some servers label a .tar.gz as gzip-encoded, but its hash is of the packed bytes.
            decode_content=False,
        )
        if (status := response.status) < 300:
            return response
        with response:
            # A connection can be used again only once the response's body has been read.
            if response.length_remaining is not None or response.chunked:
                response.drain_conn()
        if not (location := response.get_redirect_location()):
            reason = response.reason or f"status {status}"
            raise TransferError(reason, status, is_transient=status == 429 or status >= 500)
        url = without_login(urljoin(url, location))
        variables.check_redirect(written, url)
    raise TransferError("it redirects without end", status)


def _proxy_for(url: str) -> str | None:
    parts = urlsplit(url)
    proxy = urllib.request.getproxies().get(parts.scheme)
    return None if proxy and urllib.request.proxy_bypass(parts.netloc) else proxy


def _connections(proxy: str | None) -> PoolManager:
    options: dict[str, Any] = {"ssl_context": ssl.create_default_context(), "maxsize": _POOL_SIZE}
    if proxy is None:
        return PoolManager(**options)
    # Split by hand, as users often leave out the scheme and do not escape the password.
    scheme, _, rest = proxy.rpartition("://")
    login, _, host = rest.rpartition("@")
    headers = make_headers(proxy_basic_auth=unquote_to_bytes(login).decode("latin-1") or None)
    return ProxyManager(f"{scheme or 'http'}://{host}", proxy_headers=headers, **options)


_shared_connections = cache(_connections)


def _unwrapped(error: BaseException) -> BaseException:
    """The underlying error. urllib3's own messages are about its pools and connection objects."""
    inner = error.__cause__ or error.__context__
    is_wrapper = isinstance(error, exceptions.HTTPError | urllib.error.URLError)
    return (
        _unwrapped(inner) if inner and is_wrapper and not isinstance(error, _TRANSIENT) else error
    )
