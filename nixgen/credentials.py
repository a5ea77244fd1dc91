"""The user's logins, from where pip and uv take them. They are sent, and never written or shown."""

import base64
import netrc
import os
import re
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import unquote, urlsplit

from attrs import Factory, frozen

from nixgen.errors import Line, refusal

_ADDRESS_VARIABLES = re.compile(r"NIXGEN_MIRROR_\w+|UV_(DEFAULT_INDEX|(EXTRA_)?INDEX_URL|INDEX)")
_LOGIN = re.compile(r"(\bhttps?://)[^/\s]*@")
_CONDA_TOKEN = re.compile(r"(\bhttps?://[^/\s]*)/t/[^/\s]+(?=/)")
_ADDRESS = re.compile(r"\w+://([^/?#\[\]\s]*@)?([\w.-]*|\[[\da-fA-F:]+\])(:\d+)?(/[^@\s]*)?")


def without_login(text: str) -> str:
    """`text`, with each address in it cleaned."""
    return _LOGIN.sub(r"\1", text)


def without_credentials(text: str) -> str:
    """Also without conda's tokens. In another address, /t/ may start a real path."""
    return _CONDA_TOKEN.sub(r"\1", without_login(text))


def checked_address(variable: str, address: str) -> str:
    """Refuses one whose password would pass for its host or its path, and does not quote it."""
    if not _ADDRESS.fullmatch(address):
        way_out = "Write it as https://user:password@host/path, with %2F for a / in the password."
        raise refusal(Line(variable), "this is not an address that nixgen can read", way_out)
    return address


@frozen
class Logins:
    indexes: Mapping[str, str] = Factory(dict)
    """The addresses of the project's Python indexes, by name."""

    def header_for(self, url: str) -> str | None:
        """The `Authorization` for `url`, which goes to no other host than the one it is for."""
        login = self._from_variables().get(_origin(url)) or _from_netrc(url)
        return login and f"Basic {base64.b64encode(':'.join(login).encode()).decode()}"

    def _from_variables(self) -> dict[tuple[str, str], tuple[str, str]]:
        found = {}
        for name, value in os.environ.items():
            if _ADDRESS_VARIABLES.fullmatch(name):
                for address in re.findall(r"https?://\S+@\S+", value):
                    parts = urlsplit(checked_address(name, address))
                    login = (unquote(parts.username or ""), unquote(parts.password or ""))
                    found[_origin(parts.geturl())] = login
        for name, url in self.indexes.items():
            stem = f"UV_INDEX_{re.sub('[^A-Z0-9]', '_', name.upper())}"
            login = (os.environ.get(f"{stem}_USERNAME", ""), os.environ.get(f"{stem}_PASSWORD", ""))
            if any(login):
                found[_origin(url)] = login
        return found


def _origin(url: str) -> tuple[str, str]:
    parts = urlsplit(url)
    return parts.scheme, parts.netloc.rpartition("@")[2].lower()


def _from_netrc(url: str) -> tuple[str, str] | None:
    file = Path(os.environ.get("NETRC") or Path.home() / ".netrc")
    try:
        entry = netrc.netrc(file).hosts.get(urlsplit(url).hostname or "") if file.exists() else None
    except netrc.NetrcParseError as error:
        # Its own message quotes the word that it stopped at, which may be a password.
        place = Line(str(file), error.lineno)
        raise refusal(place, "this is not netrc's format", "Correct the line.") from None
    return (entry[0], entry[2] or "") if entry else None
