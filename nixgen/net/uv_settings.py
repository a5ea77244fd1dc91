"""What the user's uv settings say about reaching an index. Nothing else in them is read."""

import os
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from attrs import frozen

from nixgen.errors import Line, refusal
from nixgen.values.addresses import checked_address

_NETWORK_KEYS = (
    *("allow-insecure-host", "http-proxy", "https-proxy", "no-proxy", "keyring-provider"),
    *("offline", "no-cache", "cache-dir", "link-mode", "concurrent-downloads"),
)


@frozen(kw_only=True)
class UsersIndex:
    set_in: str
    """The variable or the file that names it."""
    url: str
    name: str | None = None
    is_default: bool = False
    is_flat: bool = False
    is_explicit: bool = False
    authenticate: str | None = None


@frozen
class UsersSettings:
    indexes: list[UsersIndex]
    """In uv's order of precedence."""
    network: dict[str, Any]
    """Proxies, the keyring, the cache and the like, which do not change what is resolved."""
    no_index_in: str | None
    """The file that sets `no-index`, if any does."""

    @property
    def default_index(self) -> UsersIndex | None:
        return next((index for index in self.indexes if index.is_default), None)


def users_settings() -> UsersSettings:
    indexes = list(_from_variables())
    network: dict[str, Any] = {}
    no_index_in = None
    for file in _files():
        try:
            document = tomllib.loads(file.read_text("utf-8"))
            for table in (document.get("pip", {}), document):
                indexes += _from_table(table, file)
                network = {key: table[key] for key in _NETWORK_KEYS if key in table} | network
                no_index_in = str(file) if table.get("no-index") else no_index_in
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            line = re.search(r"at line (\d+)", str(error))
            place = Line(str(file), int(line[1]) if line else None)
            raise refusal(place, "uv's settings cannot be read", "Correct the file.") from None
    for index in indexes:
        checked_address(index.set_in, index.url)
    return UsersSettings(indexes, network, no_index_in)


def _files() -> list[Path]:
    if named := os.environ.get("UV_CONFIG_FILE"):
        return [Path(named).absolute()]
    if _is_on("UV_NO_CONFIG"):
        return []
    user = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "uv/uv.toml")
    folders = [*(os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(":"), "/etc"]
    shared = [Path(folder, "uv/uv.toml") for folder in folders]
    system = [] if _is_on("UV_NO_SYSTEM_CONFIG") else [*filter(os.path.isfile, shared)][:1]
    return [*filter(os.path.isfile, [user]), *system]


def _is_on(variable: str) -> bool:
    return os.environ.get(variable, "").lower() in ("1", "true", "t", "yes", "y", "on")


def _from_variables() -> Iterator[UsersIndex]:
    defaults = ("UV_DEFAULT_INDEX", "UV_INDEX_URL")
    for variable in (*defaults, "UV_INDEX", "UV_EXTRA_INDEX_URL", "UV_FIND_LINKS"):
        is_flat = variable == "UV_FIND_LINKS"
        entries = re.findall(r"[^,]+" if is_flat else r"\S+", os.environ.get(variable, ""))
        for entry in entries:
            named = re.match(r"([\w.-]+)=", entry)
            yield UsersIndex(
                set_in=variable,
                url=_as_address(entry[named.end() :] if named else entry, Path.cwd()),
                name=named[1] if named else None,
                is_default=variable in defaults,
                is_flat=is_flat,
            )


def _from_table(table: dict[str, Any], file: Path) -> Iterator[UsersIndex]:
    def index(url: str, **more: Any) -> UsersIndex:
        return UsersIndex(set_in=str(file), url=_as_address(url, file.parent), **more)

    for entry in table.get("index", ()):
        yield index(
            entry["url"],
            name=entry.get("name"),
            is_default=entry.get("default", False),
            is_flat=entry.get("format") == "flat",
            is_explicit=entry.get("explicit", False),
            authenticate=entry.get("authenticate"),
        )
    if "index-url" in table:
        yield index(table["index-url"], is_default=True)
    yield from map(index, table.get("extra-index-url", ()))
    yield from (index(url, is_flat=True) for url in table.get("find-links", ()))


def _as_address(written: str, folder: Path) -> str:
    return written if "://" in written else (folder / written).absolute().as_uri()
