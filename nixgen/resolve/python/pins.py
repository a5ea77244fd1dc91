"""From uv's pins to the lock's packages: one file each, by hash."""

import re
from collections.abc import Iterable, Sequence
from typing import Any
from urllib.parse import unquote, urlsplit

from attrs import evolve, frozen
from packaging import tags
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name, parse_wheel_filename
from packaging.version import Version

from nixgen.errors import refusal
from nixgen.lock.model import PythonPackage, Source
from nixgen.manifest.python.requirements import Wanted
from nixgen.net import pypi
from nixgen.resolve.conda.solver import GLIBC
from nixgen.resolve.python.indexes import lines_to_add, place_of
from nixgen.resolve.sources.remote import Sources
from nixgen.values.addresses import secret_in

_OLD_MANYLINUX = {17: "manylinux2014", 12: "manylinux2010", 5: "manylinux1"}


def ranked_tags(python: str) -> dict[tags.Tag, int]:
    """The wheel tags that the image accepts, in pip's order of preference."""
    platforms = []
    for minor in range(Version(GLIBC).minor, 4, -1):
        platforms.append(f"manylinux_2_{minor}_x86_64")
        platforms += [f"{_OLD_MANYLINUX[minor]}_x86_64"] if minor in _OLD_MANYLINUX else []
    platforms.append("linux_x86_64")
    version = Version(python).release[:2]
    name = "cp{}{}".format(*version)
    abi = f"{name}m" if version < (3, 8) else name
    accepted = [
        *tags.cpython_tags(version, [abi], platforms),
        *tags.compatible_tags(version, name, platforms),
    ]
    return {tag: rank for rank, tag in reversed(list(enumerate(accepted)))}


@frozen
class Pinner:
    sources: Sources
    ranks: dict[tags.Tag, int]
    kept: Sequence[PythonPackage]
    hashed: Sequence[Wanted]
    """Requirements that list the only files which they accept."""

    def package(self, pin: dict[str, Any]) -> PythonPackage:
        package = PythonPackage(name=pin["name"], version=pin.get("version", "0"))
        known = [
            source
            for old in self.kept
            if old.name == package.name and (source := old.wheel or old.source)
        ]
        if vcs := pin.get("vcs"):
            url = _checked(vcs["url"], pin)
            kept = next((source for source in known if source.commit == vcs["commit-id"]), None)
            source = kept or self.sources.pin_git(url, vcs["commit-id"], ("python",))
            source = evolve(source, rev=vcs.get("requested-revision"))
            return evolve(package, source=source, subdirectory=vcs.get("subdirectory"))

        files = [
            *pin.get("wheels", []),
            *(pin[kind] for kind in ("sdist", "archive") if kind in pin),
        ]
        files = [file for file in self._accepted(package, files) if self._rank(file) is not None]
        if not files or "url" not in files[0]:
            raise refusal(
                ("python",),
                f"{package.pin} has no file that Nix can fetch for this Python",
                "Choose another version, or an index that is served over HTTP.",
            )
        urls = {source.url: source for source in known}
        # A wheel that was uploaded later must not displace the file in the lock. It does displace
        # the source of an extension, which is here because its table has been removed.
        staying = urls.keys() - {old.source.url for old in self.kept if old.source and old.declared}
        file = min(files, key=lambda f: (_url(f, pin, known) not in staying, self._rank(f)))
        url = _checked(_url(file, pin, known), pin)
        if url in urls:
            source = urls[url]
        elif sha256 := file.get("hashes", {}).get("sha256"):
            source = Source(url=url, sha256=sha256, size=file.get("size"))
        else:
            source = self.sources.pin_file(url, ("python",))
        if _file_name(file).endswith(".whl"):
            return evolve(package, wheel=source)
        return evolve(package, source=source, subdirectory=file.get("subdirectory"))

    def _accepted(
        self, package: PythonPackage, files: list[dict[str, Any]]
    ) -> list[dict[str, Any]]:
        # An exported file has a line for each version that any platform might take.
        lines = [
            wanted
            for wanted in self.hashed
            if wanted.name == package.name
            and Requirement(wanted.text).specifier.contains(package.version, prereleases=True)
        ]
        listed = {sha256 for wanted in lines for sha256 in wanted.hashes}
        accepted = [file for file in files if file.get("hashes", {}).get("sha256") in listed]
        if lines and not accepted:
            raise refusal(
                lines[0].place,
                f"no file of {package.pin} for this Python has one of these hashes",
                "Generate the hashes again, for Linux and this Python.",
            )
        return accepted or files

    def _rank(self, file: dict[str, Any]) -> int | None:
        name = _file_name(file)
        if not name.endswith(".whl"):
            return max(self.ranks.values()) + 1
        fitting = (self.ranks[tag] for tag in parse_wheel_filename(name)[3] if tag in self.ranks)
        return min(fitting, default=None)


def _url(file: dict[str, Any], pin: dict[str, Any], known: Iterable[Source]) -> str | None:
    """As the lock spells it. None for a file that a mirror of PyPI keeps in a layout of its own."""
    address: str = file["url"].partition("#")[0]
    if "pypi" not in pin:
        # In an index's link, a query is a signature: secret, and soon out of date.
        return address if "archive" in pin else address.partition("?")[0]
    if found := pypi.FILE.fullmatch(address):
        return f"mirror://pypi/{found['path']}"
    same = (source.url for source in known if source.sha256 == file.get("hashes", {}).get("sha256"))
    return next((url for url in same if url.startswith("mirror://pypi/")), None)


def _checked(url: str | None, pin: dict[str, Any]) -> str:
    if url is None:
        raise refusal(
            ("python",),
            f"the mirror of PyPI {place_of(pin['pypi'])} does not keep {pin['name']} where PyPI"
            " would, so only its own address could stand in the lock",
            "Lock without that mirror, or make it one of the project's indexes:\n"
            + lines_to_add(pin["pypi"]),
        )
    if part := secret_in(url):
        raise refusal(
            ("python",),
            f"the address of {pin['name']} {place_of(url)} holds a credential ({part})",
            "Give that address in python.overrides, with ${NAME} in place of the secret.",
        )
    return url


def _file_name(file: dict[str, Any]) -> str:
    return unquote(urlsplit(file.get("url", file.get("path", ""))).path.rpartition("/")[2])


def blamed(report: str, wanted: Iterable[Wanted]) -> Wanted | None:
    """The requirement that a report from uv speaks of first."""
    words = [canonicalize_name(word) for word in re.findall(r"[\w-]+(?:\.[a-zA-Z][\w-]*)*", report)]
    mentioned = [item for item in wanted if item.name in words]
    return min(mentioned, key=lambda item: words.index(canonicalize_name(item.name)), default=None)
