"""The Python indexes that a lock asks: the project's, and PyPI or a mirror of it."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from attrs import frozen

from nixgen.errors import Line, Problems
from nixgen.host.files import cache_folder
from nixgen.manifest.python.requirements import Requirements
from nixgen.manifest.python.wheel_folders import folder_of, wheels_in
from nixgen.net import pypi
from nixgen.net.credentials import Logins
from nixgen.net.download import for_another_client
from nixgen.net.uv_settings import UsersIndex, users_settings
from nixgen.values import variables
from nixgen.values.addresses import is_same_url, origin


@frozen
class Indexes:
    requirements: Requirements
    logins: Logins
    root: Path = Path()
    """The project's folder."""

    @property
    def project_urls(self) -> list[str]:
        """The project's servers, as written. PyPI does not count, even if the project names it."""
        named = [
            *(index.url for index in self.requirements.indexes if not folder_of(index.url)),
            self.requirements.default_index,
        ]
        return [url for url in named if url and not is_same_url(url, pypi.public_index())]

    @property
    def mirror(self) -> str | None:
        """The index that is asked in place of PyPI: the user's, or else the project's."""
        users = users_settings().default_index
        return users.url if users else self.logins.mirrors.get("pypi-index")

    def is_in_project(self, url: str) -> bool:
        folders = ((self.root / folder).as_uri() for folder in self.requirements.wheel_folders)
        servers = map(variables.expanded, self.project_urls)
        return any(is_same_url(url, own) for own in (*folders, *servers))

    def for_uv(self, undated: Collection[str], *, offline: bool) -> dict[str, Any]:
        """The keys of `[tool.uv]`. `exclude-newer` does not bind the indexes in `undated`."""
        users = users_settings().indexes

        def entry(url: str | None, **more: object) -> dict[str, object]:
            if folder := folder_of(url or ""):
                return {"url": (self.root / folder).as_uri(), **more, "format": "flat"}
            address = url if url in self.project_urls else self.mirror
            address = address or pypi.public_index()
            address = for_another_client(address, self.logins, "/pip/", offline=offline)
            if any(is_same_url(address, other) for other in undated):
                more["exclude-newer"] = False
            policies = (
                i.authenticate for i in users if i.authenticate and is_same_url(i.url, address)
            )
            login = {"authenticate": policy} if (policy := next(policies, None)) else {}
            return {"url": self.logins.added_to(address), **login, **more}

        indexes = []
        sources: dict[str, object] = {}
        for number, index in enumerate(self.requirements.indexes):
            name = index.name or f"index-{number}"
            kind = {"format": "flat"} if index.flat else {}
            indexes.append(entry(index.url, name=name, explicit=bool(index.packages), **kind))
            sources |= {package: {"index": name} for package in index.packages}
        if self.requirements.no_index:
            # uv's own `no-index` would turn the other indexes off too.
            indexes.append(
                {"url": cache_folder("empty").as_uri(), "format": "flat", "default": True}
            )
            # The image has pip whether the project asks for it or not.
            offered = wheels_in(self.root, self.requirements.wheel_folders)
            if "pip" not in (*sources, *(wheel.name for wheel in offered)):
                indexes.append(entry(None, name="index-of-pip", explicit=True))
                sources["pip"] = {"index": "index-of-pip"}
        elif self.requirements.default_index or self.mirror or undated:
            indexes.append(entry(self.requirements.default_index, default=True))
        return {"index": indexes, "sources": sources}

    def refuse_extra_user_indexes(self) -> None:
        """Refuses indexes that the user's uv settings name and the project does not.

        Using them would make the lock depend on the user. Ignoring them would ask PyPI for private
        packages, where anyone can publish a namesake.
        """
        settings, problems = users_settings(), Problems()
        for index in settings.indexes:
            if index.is_default or index.is_explicit or self.is_in_project(index.url):
                continue
            if not is_same_url(index.url, pypi.public_index()):
                where = describe_location(index.url)
                cause = f"this names a Python index {where} that the project does not"
                problems.add(Line(index.set_in), cause, _way_out(index))
        if settings.no_index_in and not self.requirements.no_index:
            cause = "this sets no-index, but a lock asks PyPI and the project's indexes"
            problems.add(Line(settings.no_index_in), cause, "Lock with UV_NO_CONFIG=1.")
        problems.raise_any()


def describe_location(url: str) -> str:
    """For messages. It leaves out the path, which may contain a token."""
    return f"on {host}" if (host := origin(url)[1]) else "in a folder"


def example_setting(url: str, *, is_flat: bool = False) -> str:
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
        f"{example_setting(index.url, is_flat=index.is_flat)}\n"
        f"If it mirrors PyPI, make it uv's default index. Else lock {unset}."
    )
