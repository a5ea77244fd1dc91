"""Finds secrets in URLs, and removes them from text."""

import contextlib
import re
from collections.abc import Iterable, Iterator
from urllib.parse import unquote, urlsplit

from nixgen.errors import Line, refusal

VARIABLE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")
URL_IN_TEXT = re.compile(r"\b(?:https?|ssh|git)://[^\s`'\"<>()]+")

_PARSABLE_URL = re.compile(r"\w+://([^/?#\[\]\s]*@)?([\w.-]*|\[[\da-fA-F:]+\])(:\d+)?(/[^@\s]*)?")
_LOGIN = re.compile(r"(\bhttps?://)[^/\s]*@")
_PASSWORD = re.compile(r"(\b(?:ssh|git)://[^/\s:@]*):[^/\s]*@")
_CONDA_TOKEN = re.compile(r"(\bhttps?://[^/\s]*)/t/[^/\s]+(?=/)")
# Debian's pool and others have folders named t, so what follows must look like a token.
_TOKEN_IN_PATH = re.compile(
    r"^/t/(?=[^/]*[A-Z0-9])[\w-]{6,}(/|$)|/t/(?=[^/]*\d)[\w-]{32,}(/|$)", re.ASCII
)
_KNOWN_TOKEN = re.compile(
    r"\b(?:hf_[A-Za-z0-9]{30,}|gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{30,}|glpat-[\w-]{20,})"
)
_SECRET_PARAMETER = re.compile(
    r"""(?ix) ( [?&;] (?:
        [\w.-]*? (?: token | signature | secret | passw(?:or)?d | credentials? | hmac | jwt
                   | (?:api|access|auth|private|subscription|rl) [_-]? key (?:[_-]?id)? )
      | (?:[\w.-]*[_-])? (?: sig | auth | authorization | pass | pwd | sas )
      | code (?= =[\w%+/=-]{30} )
      | key (?! =[^&\s]*(?:[./]|%2F) )  # With these it names a file.
    ) = ) ( [^&#\s`'"<>()]* [^&#\s`'"<>():] )"""
)
# An address that `secret_in` objects to has one of these.
_MARKS = ("@", r"\?", "&", ";", "/t/", "hf_", "gh[pousr]_", "github_pat_", "glpat-")
# uv asks a keyring for the password of such a user. The last two are Google's and Azure's.
_PLAIN_USER = re.compile(r"(?<=://)(?:[a-z_.-]{1,20}|oauth2accesstoken|VssSessionToken)@")
# Shorter path segments are ordinary words such as "simple".
SHORTEST_TOKEN = 12

_private_addresses: set[str] = set()


def origin(url: str) -> tuple[str, str]:
    parts = urlsplit(url)
    return parts.scheme, parts.netloc.rpartition("@")[2].lower()


def is_same_url(first: str, second: str) -> bool:
    """Compares two URLs, ignoring logins, percent-escapes and trailing slashes."""
    return len({unquote(without_login(url)).rstrip("/") for url in (first, second)}) == 1


def without_login(text: str) -> str:
    """Removes the login from each HTTP URL in `text`, and the password from ssh and git URLs."""
    return _PASSWORD.sub(r"\1@", _LOGIN.sub(r"\1", text))


def without_conda_token(text: str) -> str:
    return _CONDA_TOKEN.sub(r"\1", text)


def secret_in(address: str) -> str | None:
    """Describes the part of `address` that looks like a secret, without quoting it, or None."""
    parts = urlsplit(address)
    login = parts.netloc.rpartition("@")[0]
    user, has_password, password = login.partition(":")
    if not has_password:
        secret = "" if parts.scheme.endswith("ssh") else user
    else:
        # GitHub takes a token as the user, with this word or nothing after it.
        secret = user if password in ("", "x-oauth-basic") else password
    if VARIABLE.sub("", secret):
        return "its login"
    if _TOKEN_IN_PATH.search(parts.path) or _KNOWN_TOKEN.search(address):
        return "a token"
    literal = (found for found in _SECRET_PARAMETER.finditer(address) if VARIABLE.sub("", found[2]))
    return next((f"its parameter `{found[1][1:-1]}`" for found in literal), None)


def secret_in_requirements(requirements: Iterable[str]) -> str | None:
    """Like `secret_in`, for all the URLs in `requirements`."""
    urls = (url for requirement in requirements for url in URL_IN_TEXT.findall(requirement))
    return next(filter(None, map(secret_in, urls)), None)


def secrets_by_line(text: str) -> Iterator[tuple[int, str, str]]:
    """Yields a line's number, a URL in it and its `secret_in`. A plain user name is no secret.

    A lock has thousands of URLs, so only the lines with a mark are looked at.
    """
    marked = (found.start() for mark in _MARKS for found in re.finditer(mark, text))
    for start in sorted({text.rfind("\n", 0, place) + 1 for place in marked}):
        end = text.find("\n", start)
        for url in URL_IN_TEXT.findall(text, start, len(text) if end < 0 else end):
            with contextlib.suppress(ValueError):
                if part := secret_in(_PLAIN_USER.sub("", url)):
                    yield text.count("\n", 0, start) + 1, url, part


def checked_address(setting: str, address: str) -> str:
    """Checks a URL from the user's settings, and marks it as private.

    Rejects, without quoting it, a URL whose password could be mistaken for its host or path.
    """
    if not _PARSABLE_URL.fullmatch(address):
        way_out = "Write it as https://user:password@host/path, with %2F for a / in the password."
        raise refusal(Line(setting), "this is not an address that nixgen can read", way_out)
    keep_private(address)
    return address


def keep_private(address: str) -> None:
    """Makes `without_secrets` hide the path of this URL, since any part of it may be a token."""
    _private_addresses.add(without_login(address))


def without_secrets(text: str) -> str:
    """Redacts logins, tokens and the paths of private URLs in `text`."""
    for address in filter(URL_IN_TEXT.match, sorted(_private_addresses, reverse=True)):
        host, *folders = address.partition("?")[0].rstrip("/").split("/")[2:]
        for count in range(len(folders), 0, -1):
            start = re.escape("/".join([host, *folders[:count]]))
            text = re.sub(rf"{start}(?![\w-])", f"{host}/...", text)
        for part in re.findall(rf"[^/?&=]{{{SHORTEST_TOKEN},}}", address.split(f"//{host}", 1)[1]):
            text = text.replace(part, "...")
    text = _SECRET_PARAMETER.sub(lambda f: f[0] if VARIABLE.fullmatch(f[2]) else f"{f[1]}...", text)
    return _KNOWN_TOKEN.sub("...", without_conda_token(without_login(text)))
