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
# A login before the host, or conda's token at the start of the path.
_SECRET = re.compile(r"(\bhttps?://)(?:[^/\s]*@)?([^/\s@]*)(?:/t/[^/\s]+(?=/))?")


def without_credentials(text: str) -> str:
    """`text`, with each address in it cleaned."""
    return _SECRET.sub(r"\1\2", text)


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
                for parts in map(urlsplit, re.findall(r"https?://\S+@\S+", value)):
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
