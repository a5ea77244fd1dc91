"""`${NAME}` in a project's addresses. Its value goes only to hosts that the user bound it to."""

import os
import re
from collections.abc import Collection
from urllib.parse import quote, unquote, urlsplit

from nixgen.errors import NixgenError
from nixgen.values.addresses import IN_TEXT, VARIABLE, is_same, origin, without_login

# So strict that no client can see another host in it than nixgen does.
_PARTS = re.compile(
    r"(?P<scheme>[a-z+]+://)(?P<login>[\w.~%+:${}-]*@)?"
    r"(?P<host>(?:[\w.-]+|\[[\da-fA-F:]+\])(?::\d{1,5})?)(?P<rest>[/?][^#\\\s]*)?(?P<part>#[^$]*)?",
    re.ASCII,
)
_ENCRYPTED = {"https": 443, "ssh": 22}
_PORTS = _ENCRYPTED | {"http": 80, "git": 9418}
# A shorter value turns up in other text by chance.
_SHORTEST_SECRET = 6

_expanded_so_far: set[str] = set()


class VariableError(NixgenError):
    exit_code = 2


def is_well_placed(address: str) -> bool:
    """Whether each `${` opens a variable in the login, the path or the query."""
    if "${" not in address:
        return True
    return bool(_PARTS.fullmatch(address)) and "${" not in VARIABLE.sub("", address)


def expanded(address: str) -> str:
    if "${" not in address:
        return address
    if not is_well_placed(address):
        cause = f"{address} has a variable outside its login, path and query"
        raise VariableError(cause, "Write the rest of it out.")
    for name in VARIABLE.findall(address):
        require_binding(name, address)
        if not os.environ.get(name):
            raise VariableError(f"{address} needs {name}, which is not set", "Set it.")
    _expanded_so_far.add(address)
    return _with_values(address)


def require_binding(name: str, url: str, sender: str = "the project") -> None:
    parts = urlsplit(url)
    host = origin(url)[1]
    bare = re.sub(r":\d+$", "", host)
    with_port = host if host != bare else f"{host}:{_PORTS.get(parts.scheme)}"
    # A project must not be able to choose plain HTTP for a host that the user knows by HTTPS.
    is_usual = with_port == f"{bare}:{_ENCRYPTED.get(parts.scheme)}"
    bound = set(re.findall(r"[^,\s]+", os.environ.get(f"NIXGEN_SEND_{name}", "").lower()))
    if with_port not in bound and not (is_usual and bare in bound):
        shown = bare if is_usual else with_port
        raise VariableError(
            f"{sender} would send the variable {name} to {shown}, which you have not allowed",
            f"If it is meant for that host, set NIXGEN_SEND_{name}={shown}"
            " (with commas between several hosts).",
        )


def check_redirect(address: str, target: str) -> None:
    """A host that has been given a value may be made to pass it on."""
    for name, value in _secrets([address]):
        if value.lower() in unquote(target).lower():
            require_binding(name, target, "a redirect")


def as_written(url: str, addresses: Collection[str]) -> str:
    """Puts the variables back in `url`, which is one of `addresses` or was found through one."""
    addresses = sorted(address.partition("#")[0] for address in addresses if "${" in address)
    url, mark, fragment = without_login(url).partition("#")
    for address in addresses:
        if is_same(_with_values(address), url):
            return address + mark + fragment
    starts = {a[: slash.end()] for a in map(without_login, addresses) for slash in _slashes(a)}
    for start in sorted(starts, key=lambda start: (-len(start), start)):
        if url.startswith(filled := _with_values(start)):
            url = start + url.removeprefix(filled)
            break
    # The host and the file's name are no secret, and stay readable.
    if found := re.fullmatch(r"(\w+://[^/]*)([^?]*/)([^/?]*)(.*)", url):
        host, folders, file, query = found.groups()
        url = host + _named(folders, addresses) + file + _named(query, addresses)
    return url + mark + fragment


def without_values(text: str) -> str:
    """For messages, in which uv, git or a server may echo an address."""
    if not (addresses := list(_expanded_so_far)):
        return text
    return _named(IN_TEXT.sub(lambda url: as_written(url[0], addresses), text), addresses)


def _slashes(address: str) -> list[re.Match[str]]:
    return list(re.finditer("/", address.partition("?")[0]))


def _with_values(address: str) -> str:
    def filled(text: str | None, safe: str) -> str:
        return VARIABLE.sub(lambda name: _escaped(os.environ.get(name[1], ""), safe), text or "")

    if not (parts := _PARTS.fullmatch(address)):
        return address
    start = parts["scheme"] + filled(parts["login"], ":") + parts["host"]
    return start + filled(parts["rest"], "/&=+:,;") + (parts["part"] or "")


def _escaped(value: str, safe: str) -> str:
    """As for pip, a value may have been escaped already."""
    return re.sub(r"%25(?=[\da-fA-F]{2})", "%", quote(value, safe, errors="surrogateescape"))


def _secrets(addresses: Collection[str]) -> list[tuple[str, str]]:
    """Names and values, the longest first. A user's name before a password is none."""
    texts = (re.sub(r"://[^/@:]*:(?=\$\{)", "://", address) for address in addresses)
    names = {name for text in texts for name in VARIABLE.findall(text)}
    values = ((name, unquote(os.environ.get(name, ""))) for name in sorted(names))
    long_ones = (pair for pair in values if len(pair[1]) >= _SHORTEST_SECRET)
    return sorted(long_ones, key=lambda pair: -len(pair[1]))


def _named(text: str, addresses: Collection[str]) -> str:
    for name, value in _secrets(addresses):
        spellings = (f"(?:{re.escape(c)}|(?i:{_percent(c)}))" for c in value)
        text = re.sub("".join(spellings), f"${{{name}}}", text)
    return text


def _percent(character: str) -> str:
    return "".join(f"%{byte:02x}" for byte in character.encode(errors="surrogateescape"))
