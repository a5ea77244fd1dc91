"""The user's logins, found where pip and uv find them. They are never written down or shown."""

import base64
import netrc
import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from attrs import Factory, frozen

from nixgen.errors import Line, refusal
from nixgen.net.uv_settings import UsersIndex, users_settings
from nixgen.values import variables
from nixgen.values.addresses import checked_address, origin, without_login

Login = tuple[str, str]


@frozen
class Logins:
    """Finds the login for a URL. The project's indexes and mirrors tie some logins to hosts."""

    indexes: Mapping[str, str | None] = Factory(dict)
    """The names of the Python indexes, by address."""
    mirrors: Mapping[str, str] = Factory(dict)

    def header_for(self, url: str) -> str | None:
        """The `Authorization` header for `url`. Only a login for that very host is used."""
        login = _login_in(url) or self._from_settings(url) or _from_netrc(url)
        if login and not login[1]:
            login = login[0], self._from_keyring(url, login[0])
        return login and f"Basic {base64.b64encode(':'.join(login).encode()).decode()}"

    def added_to(self, url: str) -> str:
        """`url` with its login, for uv. uv is given no login variables, but reads netrc itself."""
        if _login_in(url) or not (login := self._from_settings(url)):
            return url
        written = ":".join(quote(part, safe="") for part in login).rstrip(":")
        return url.replace("://", f"://{written}@", 1)

    def _from_settings(self, url: str) -> Login | None:
        return next(filter(None, self._candidates(origin(url))), None)

    def _from_keyring(self, url: str, user: str) -> str:
        """Asks the keyring as uv does: for the index's URL, and then for its host."""
        settings = users_settings()
        chosen = os.environ.get("UV_KEYRING_PROVIDER") or settings.network.get("keyring-provider")
        if chosen != "subprocess" or not shutil.which("keyring"):
            return ""
        known = (*self.indexes, *(index.url for index in settings.indexes))
        services = [without_login(index) for index in known if origin(index) == origin(url)]
        passwords = (_keyring_get(service, user) for service in (*services, origin(url)[1]))
        return next(filter(None, passwords), "")

    def _candidates(self, host: tuple[str, str]) -> Iterator[Login | None]:
        users = [index for index in _users_addresses() if origin(index.url) == host]
        for address in (*self.indexes, *self.mirrors.values()):
            if origin(address) == host and _login_in(address):
                yield _login_in(variables.expanded(address))
        for address, name in self.indexes.items():
            if name and origin(address) == host and name not in (index.name for index in users):
                # Any project can give an index that name, so the user must allow the host.
                user, password = _variables_of(name)
                for variable in [one for one in (password, user) if os.environ.get(one)][:1]:
                    variables.require_allowed_host(variable, address)
                yield _login_named(name)
        yield from (_login_named(index.name) or _login_in(index.url) for index in users)


def _users_addresses() -> list[UsersIndex]:
    mirrors = [
        UsersIndex(set_in=variable, url=checked_address(variable, address))
        for variable, address in os.environ.items()
        if variable.startswith("NIXGEN_MIRROR_") and "@" in address
    ]
    return [*mirrors, *users_settings().indexes]


def _login_in(url: str) -> Login | None:
    parts = urlsplit(url)
    login = (unquote(parts.username or ""), unquote(parts.password or ""))
    return login if any(login) else None


def _variables_of(index: str) -> tuple[str, str]:
    stem = f"UV_INDEX_{re.sub('[^A-Z0-9]', '_', index.upper())}"
    return f"{stem}_USERNAME", f"{stem}_PASSWORD"


def _login_named(index: str | None) -> Login | None:
    if index is None:
        return None
    user, password = (os.environ.get(variable, "") for variable in _variables_of(index))
    return (user, password) if user or password else None


@cache
def _keyring_get(service: str, user: str) -> str:
    command = ["keyring", "get", "--", service, user]
    result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    return "" if result.returncode else result.stdout.rstrip("\n")


def netrc_file() -> Path:
    return Path(os.environ.get("NETRC") or Path.home() / ".netrc").absolute()


def _from_netrc(url: str) -> Login | None:
    file = netrc_file()
    try:
        entry = netrc.netrc(file).hosts.get(urlsplit(url).hostname or "") if file.exists() else None
    except netrc.NetrcParseError as error:
        # Its own message quotes the word that it stopped at, which may be a password.
        place = Line(str(file), error.lineno)
        raise refusal(place, "this is not netrc's format", "Correct the line.") from None
    return (entry[0], entry[2] or "") if entry else None
