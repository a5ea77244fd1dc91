"""The Python indexes that a lock asks: the project's, and PyPI or a mirror of it."""

from typing import Any

from attrs import frozen

from nixgen.errors import Line, Problems
from nixgen.manifest.python.requirements import Requirements
from nixgen.net import pypi
from nixgen.net.credentials import Logins
from nixgen.net.download import for_another_client
from nixgen.net.uv_settings import UsersIndex, users_settings
from nixgen.values import variables
from nixgen.values.addresses import is_same, origin


@frozen
class Indexes:
    asked: Requirements
    logins: Logins

    @property
    def own(self) -> list[str]:
        """The project's, as written. PyPI is never one of them, however it is named."""
        named = [*(index.url for index in self.asked.indexes), self.asked.default_index]
        return [url for url in named if url and not is_same(url, pypi.public_index())]

    @property
    def mirror(self) -> str | None:
        """What stands for PyPI."""
        users = users_settings().default_index
        return users.url if users else self.logins.mirrors.get("pypi-index")

    def is_own(self, url: str) -> bool:
        return any(is_same(url, variables.expanded(own)) for own in self.own)

    def for_uv(self, *, offline: bool) -> dict[str, Any]:
        """The keys of `[tool.uv]`."""
        users = users_settings().indexes

        def entry(url: str | None, **more: object) -> dict[str, object]:
            address = url if url in self.own else self.mirror
            if address is None:
                return {"url": pypi.public_index(), **more}
            address = for_another_client(address, self.logins, "/pip/", offline=offline)
            ways = (i.authenticate for i in users if i.authenticate and is_same(i.url, address))
            login = {"authenticate": way} if (way := next(ways, None)) else {}
            return {"url": self.logins.added_to(address), **login, **more}

        indexes = []
        sources: dict[str, object] = {}
        for number, index in enumerate(self.asked.indexes):
            name = index.name or f"index-{number}"
            kind = {"format": "flat"} if index.flat else {}
            indexes.append(entry(index.url, name=name, explicit=bool(index.packages), **kind))
            sources |= {package: {"index": name} for package in index.packages}
        if self.asked.default_index or self.mirror:
            indexes.append(entry(self.asked.default_index, default=True))
        return {"index": indexes, "sources": sources}

    def refuse_the_users_others(self) -> None:
        """Used, they would change the lock. Passed over, PyPI would be asked for private names."""
        settings, problems = users_settings(), Problems()
        for index in settings.indexes:
            if index.is_default or index.is_explicit or self.is_own(index.url):
                continue
            if not is_same(index.url, pypi.public_index()):
                cause = f"this names a Python index {place_of(index.url)} that the project does not"
                problems.add(Line(index.set_in), cause, _way_out(index))
        if settings.no_index_in:
            cause = "this sets no-index, but a lock asks PyPI and the project's indexes"
            problems.add(Line(settings.no_index_in), cause, "Lock with UV_NO_CONFIG=1.")
        problems.raise_any()


def place_of(url: str) -> str:
    """Without its path, which may hold a token."""
    return f"on {host}" if (host := origin(url)[1]) else "in a folder"


def lines_to_add(url: str, *, is_flat: bool = False) -> str:
    scheme, host = origin(url)
    address = f"{scheme}://{host}/PATH" if host else "https://HOST/PATH"
    return (
        f'  [python]\n  indexes = [{{ url = "{address}"{", flat = true" * is_flat} }}]\n'
        "Write ${NAME} in place of a secret in PATH."
    )


def _way_out(index: UsersIndex) -> str:
    unset = "with UV_NO_CONFIG=1" if "/" in index.set_in else f"without {index.set_in}"
    return (
        "If the project needs it, add it to the manifest:\n"
        f"{lines_to_add(index.url, is_flat=index.is_flat)}\n"
        f"If it mirrors PyPI, make it uv's default index. Else lock {unset}."
    )
