"""One HTTP request, over connections that stay open. Slow to import, and seldom needed."""

import errno
import http.client
import shutil
import ssl
import time
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import requests
import urllib3
from requests import PreparedRequest
from requests.adapters import HTTPAdapter

from nixgen import __version__, patience
from nixgen.credentials import Logins, without_login

_ATTEMPTS = 3
_KEPT_OPEN = 16
_HEADERS = {"User-Agent": f"nixgen/{__version__}", "Accept-Encoding": "identity"}
# Where nothing listens, nothing will.
_PASSING = TimeoutError | ConnectionResetError | ssl.SSLEOFError | http.client.HTTPException


class TransferError(Exception):
    def __init__(self, reason: str, status: int | None = None) -> None:
        super().__init__(reason)
        self.status = status


class _Connections(HTTPAdapter):
    """Trusts the system's certificates, as uv does, instead of certifi's."""

    def __init__(self) -> None:
        super().__init__(pool_maxsize=_KEPT_OPEN)
        self._tls = ssl.create_default_context()

    def build_connection_pool_key_attributes(self, request: PreparedRequest, *_: Any) -> Any:
        host, _options = super().build_connection_pool_key_attributes(request, True)
        return host, {"ssl_context": self._tls}

    def cert_verify(self, *_: Any) -> None:
        """It would add certifi's, and read them again for each connection."""


_connections = cache(_Connections)


class _Session(requests.Session):
    """Chooses the login and the proxy anew at each redirect, which often leads to another host."""

    def __init__(self, logins: Logins) -> None:
        super().__init__()
        self._logins, self.auth = logins, self.rebuild_auth
        self.headers.update(_HEADERS)
        self.mount("http://", _connections())
        self.mount("https://", _connections())

    def rebuild_auth(self, request: PreparedRequest, *_: Any) -> PreparedRequest:  # type: ignore[override]
        request.headers.pop("Authorization", None)
        if header := self._logins.header_for(str(request.url)):
            request.headers["Authorization"] = header
        return request

    def rebuild_proxies(self, request: PreparedRequest, _: Any) -> Any:
        return super().rebuild_proxies(request, {})


def fetch(url: str, target: Path, logins: Logins, headers: Mapping[str, str]) -> None:
    for attempt in range(1, _ATTEMPTS + 1):
        try:
            response = _Session(logins).get(
                without_login(url), headers=headers, stream=True, timeout=patience.seconds()
            )
            with response, target.open("wb") as file:
                # Also an error's page, or its connection could not be used again. And undecoded,
                # as some servers call a .tar.gz a compressed .tar.
                shutil.copyfileobj(response.raw, file)
        except (OSError, ValueError, urllib3.exceptions.HTTPError) as error:
            if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
                raise OSError(errno.ENOSPC, "No space left for a download", target.parent) from None
            cause = _unwrapped(error)
            failure, may_pass = TransferError(str(cause)), isinstance(cause, _PASSING)
        else:
            if (status := response.status_code) < 300:
                return
            failure = TransferError(response.reason or f"status {status}", status)
            may_pass = status == 429 or status >= 500
        if attempt == _ATTEMPTS or not may_pass:
            raise failure
        time.sleep(attempt)


def _unwrapped(error: BaseException) -> BaseException:
    """The wrappers' own messages speak of pools and retries."""
    inner = error.__cause__ or error.__context__
    is_wrapper = isinstance(error, requests.RequestException | urllib3.exceptions.HTTPError)
    return _unwrapped(inner) if inner and is_wrapper and not isinstance(error, _PASSING) else error
