"""One download, over connections that stay open. Slow to import, and seldom needed."""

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
_MOST_REDIRECTS = 10
_KEPT_OPEN = 16
# Where nothing listens, nothing will.
_PASSING = TimeoutError | ConnectionResetError | ssl.SSLEOFError | http.client.HTTPException


class TransferError(Exception):
    def __init__(self, reason: str, status: int | None = None, *, may_pass: bool = False) -> None:
        super().__init__(reason)
        self.status, self.may_pass = status, may_pass


def fetch(url: str, target: Path, logins: Logins, headers: Mapping[str, str]) -> None:
    for attempt in range(1, _ATTEMPTS + 1):
        # A server that has dropped one idle connection may have dropped them all.
        connections = _shared_connections if attempt == 1 else _connections
        try:
            _fetch_once(url, target, logins, headers, connections)
            return
        except TransferError as error:
            if attempt == _ATTEMPTS or not error.may_pass:
                raise
        time.sleep(attempt)


def follow(url: str, logins: Logins) -> None:
    """Goes through the redirects of `url`, for their checks alone."""
    with contextlib.suppress(TransferError, OSError, ValueError, exceptions.HTTPError):
        _answer(url, logins, {}, _connections).close()


def _fetch_once(
    url: str,
    target: Path,
    logins: Logins,
    headers: Mapping[str, str],
    connections: Callable[[str | None], PoolManager],
) -> None:
    try:
        if urlsplit(url).scheme in ("http", "https"):
            body = _answer(url, logins, headers, connections)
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
        raise TransferError(str(reason), status, may_pass=isinstance(cause, _PASSING)) from error


def _answer(
    written: str,
    logins: Logins,
    headers: Mapping[str, str],
    connections: Callable[[str | None], PoolManager],
) -> BaseHTTPResponse:
    """Chooses the login and the proxy anew at each redirect, which often leads to another host."""
    first = variables.expanded(written)
    url = without_login(first)
    for _ in range(_MOST_REDIRECTS):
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
            # Some servers call a .tar.gz a compressed .tar.
            decode_content=False,
        )
        if (status := response.status) < 300:
            return response
        with response:
            # A connection can be used again only once its page has been read.
            if response.length_remaining is not None or response.chunked:
                response.drain_conn()
        if not (place := response.get_redirect_location()):
            reason = response.reason or f"status {status}"
            raise TransferError(reason, status, may_pass=status == 429 or status >= 500)
        url = without_login(urljoin(url, place))
        variables.check_redirect(written, url)
    raise TransferError("it redirects without end", status)


def _proxy_for(url: str) -> str | None:
    parts = urlsplit(url)
    proxy = urllib.request.getproxies().get(parts.scheme)
    return None if proxy and urllib.request.proxy_bypass(parts.netloc) else proxy


def _connections(proxy: str | None) -> PoolManager:
    options: dict[str, Any] = {"ssl_context": ssl.create_default_context(), "maxsize": _KEPT_OPEN}
    if proxy is None:
        return PoolManager(**options)
    # Users leave out the scheme, and do not escape the password.
    scheme, _, rest = proxy.rpartition("://")
    login, _, host = rest.rpartition("@")
    headers = make_headers(proxy_basic_auth=unquote_to_bytes(login).decode("latin-1") or None)
    return ProxyManager(f"{scheme or 'http'}://{host}", proxy_headers=headers, **options)


_shared_connections = cache(_connections)


def _unwrapped(error: BaseException) -> BaseException:
    """The wrappers' own messages speak of pools and connection objects."""
    inner = error.__cause__ or error.__context__
    is_wrapper = isinstance(error, exceptions.HTTPError | urllib.error.URLError)
    return _unwrapped(inner) if inner and is_wrapper and not isinstance(error, _PASSING) else error
