"""Expands `${NAME}` in a project's URLs, only for hosts that NIXGEN_SEND_NAME allows."""

import os
import re
from collections.abc import Collection
from urllib.parse import quote, unquote, urlsplit

from nixgen.errors import NixgenError
from nixgen.values.addresses import (
    SHORTEST_TOKEN,
    URL_IN_TEXT,
    VARIABLE,
    is_same_url,
    origin,
    secret_in,
    without_login,
)

# Strict enough that no client can parse a different host out of a URL than nixgen does.
_URL_PARTS = re.compile(
    r"(?P<scheme>[a-z+]+://)(?P<login>[\w.~%+:${}-]*@)?"
    r"(?P<host>(?:[\w.-]+|\[[\da-fA-F:]+\])(?::\d{1,5})?)(?P<rest>[/?][^#\\\s]*)?(?P<part>#[^$]*)?",
    re.ASCII,
)
_ENCRYPTED_PORTS = {"https": 443, "ssh": 22}
_PORTS = _ENCRYPTED_PORTS | {"http": 80, "git": 9418}
# A shorter value would match unrelated text by chance.
_SHORTEST_SECRET = 6

_expanded_addresses: set[str] = set()


class VariableError(NixgenError):
    exit_code = 2


def is_well_placed(address: str) -> bool:
    """Returns whether every `${` starts a variable in the login, the path or the query."""
    if "${" not in address:
        return True
    return bool(_URL_PARTS.fullmatch(address)) and "${" not in VARIABLE.sub("", address)


def expanded(address: str) -> str:
    """Replaces the variables in `address`. Raises if one is unset or not allowed for the host."""
    if "${" not in address:
        return address
    if not is_well_placed(address):
        cause = f"{address} has a variable outside its login, path and query"
        raise VariableError(cause, "Write the rest of it out.")
    for name in VARIABLE.findall(address):
        require_allowed_host(name, address)
        if not os.environ.get(name):
            raise VariableError(f"{address} needs {name}, which is not set", "Set it.")
    _expanded_addresses.add(address)
    return _with_values(address)


def require_allowed_host(name: str, url: str, sender: str = "the project") -> None:
    """Raises unless NIXGEN_SEND_<name> lists the host of `url`."""
    parts = urlsplit(url)
    host = origin(url)[1]
    hostname = re.sub(r":\d+$", "", host)
    with_port = host if host != hostname else f"{host}:{_PORTS.get(parts.scheme)}"
    # A host listed without a port allows only HTTPS and ssh, so that a project cannot downgrade to
    # plain HTTP.
    is_default_encrypted = with_port == f"{hostname}:{_ENCRYPTED_PORTS.get(parts.scheme)}"
    allowed = set(re.findall(r"[^,\s]+", os.environ.get(f"NIXGEN_SEND_{name}", "").lower()))
    if with_port not in allowed and not (is_default_encrypted and hostname in allowed):
        shown = hostname if is_default_encrypted else with_port
        raise VariableError(
            f"{sender} would send the variable {name} to {shown}, which you have not allowed",
            f"If it is meant for that host, set NIXGEN_SEND_{name}={shown}"
            " (with commas between several hosts).",
        )


def check_redirect(address: str, target: str) -> None:
    """Raises if a redirect would pass a variable's value on to a host that is not allowed."""
    for name, value in _secrets([address]):
        if value.lower() in unquote(target).lower():
            require_allowed_host(name, target, "a redirect")


def as_written(url: str, addresses: Collection[str]) -> str:
    """Puts the variables back into `url`, which is one of `addresses` or was found through one."""
    addresses = sorted(address.partition("#")[0] for address in addresses if "${" in address)
    url, mark, fragment = without_login(url).partition("#")
    for address in addresses:
        if is_same_url(_with_values(address), url):
            return address + mark + fragment
    prefixes = {a[: slash.end()] for a in map(without_login, addresses) for slash in _slashes(a)}
    for prefix in sorted(prefixes, key=lambda prefix: (-len(prefix), prefix)):
        if url.startswith(filled := _with_values(prefix)):
            url = prefix + url.removeprefix(filled)
            break
    # The host and the file name are not secret, so they stay readable.
    if found := re.fullmatch(r"(\w+://[^/]*)([^?]*/)([^/?]*)(.*)", url):
        host, folders, file, query = found.groups()
        url = (
            host + _values_to_names(folders, addresses) + file + _values_to_names(query, addresses)
        )
    return url + mark + fragment


def with_variables(url: str, addresses: Collection[str]) -> str:
    """As `as_written`, for a URL from another tool's file. It needs no variable to be set.

    If `url` starts as one of `addresses` does, with a token for each variable, the variables take
    the tokens' places. A short word there is another folder of that host.
    """
    bare = without_login(url)
    for address in map(without_login, addresses):
        if variables := list(VARIABLE.finditer(address)):
            start = address[: variables[-1].end()]
            after = re.split("[/?&#]", address.removeprefix(start))[0]
            token = f"[^/?&#]{{{1 if secret_in(bare) else SHORTEST_TOKEN},}}"
            pattern = token.join(map(re.escape, VARIABLE.split(start + after)[::2]))
            if found := re.match(pattern, bare):
                return start + after + bare[found.end() :]
    return url


def redact_variables(text: str) -> str:
    """Replaces variables' values with their names, since uv, git or a server may echo a URL."""
    if not (addresses := list(_expanded_addresses)):
        return text
    return _values_to_names(
        URL_IN_TEXT.sub(lambda url: as_written(url[0], addresses), text), addresses
    )


def _slashes(address: str) -> list[re.Match[str]]:
    return list(re.finditer("/", address.partition("?")[0]))


def _with_values(address: str) -> str:
    def filled(text: str | None, safe: str) -> str:
        return VARIABLE.sub(lambda name: _escaped(os.environ.get(name[1], ""), safe), text or "")

    if not (parts := _URL_PARTS.fullmatch(address)):
        return address
    start = parts["scheme"] + filled(parts["login"], ":") + parts["host"]
    return start + filled(parts["rest"], "/&=+:,;") + (parts["part"] or "")


def _escaped(value: str, safe: str) -> str:
    """Percent-encodes `value`. As in pip, it may already be encoded."""
    return re.sub(r"%25(?=[\da-fA-F]{2})", "%", quote(value, safe, errors="surrogateescape"))


def _secrets(addresses: Collection[str]) -> list[tuple[str, str]]:
    """Returns the variables' names and values, longest first.

    A user name that is followed by a password variable is not a secret.
    """
    texts = (re.sub(r"://[^/@:]*:(?=\$\{)", "://", address) for address in addresses)
    names = {name for text in texts for name in VARIABLE.findall(text)}
    values = ((name, unquote(os.environ.get(name, ""))) for name in sorted(names))
    long_ones = (pair for pair in values if len(pair[1]) >= _SHORTEST_SECRET)
    return sorted(long_ones, key=lambda pair: -len(pair[1]))


def _values_to_names(text: str, addresses: Collection[str]) -> str:
    for name, value in _secrets(addresses):
        spellings = (f"(?:{re.escape(c)}|(?i:{_percent_encoded(c)}))" for c in value)
        text = re.sub("".join(spellings), f"${{{name}}}", text)
    return text


def _percent_encoded(character: str) -> str:
    return "".join(f"%{byte:02x}" for byte in character.encode(errors="surrogateescape"))
