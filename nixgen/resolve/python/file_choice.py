"""Turns uv's pins into the lock's packages, by choosing one file of each and recording its hash."""

from collections.abc import Iterable, Sequence

from attrs import evolve, frozen
from packaging import tags
from packaging.requirements import Requirement
from packaging.utils import parse_wheel_filename
from packaging.version import Version

from nixgen.errors import Line, Place, refusal
from nixgen.lock.model import PythonPackage, Source
from nixgen.manifest.python.local_requirements import PROJECT_SCHEME
from nixgen.manifest.python.pins import File, Pin
from nixgen.manifest.python.requirements import RequirementEntry
from nixgen.net import pypi
from nixgen.resolve.conda.solver import GLIBC
from nixgen.resolve.python.indexes import describe_location, example_setting
from nixgen.resolve.python.local_wheels import LocalWheels
from nixgen.resolve.sources.remote import Sources
from nixgen.stack.platforms import Platform
from nixgen.values.addresses import secret_in

_OLD_MANYLINUX = {17: "manylinux2014", 12: "manylinux2010", 5: "manylinux1"}


def ranked_tags(python: str, platform: Platform) -> dict[tags.Tag, int]:
    """The wheel tags that the image accepts, ranked in pip's order of preference."""
    systems = []
    for minor in range(Version(GLIBC).minor, 4, -1):
        systems.append(f"manylinux_2_{minor}")
        systems += [_OLD_MANYLINUX[minor]] if minor in _OLD_MANYLINUX else []
    platforms = [f"{system}_{platform.machine}" for system in (*systems, "linux")]
    version = Version(python).release[:2]
    name = "cp{}{}".format(*version)
    abi = f"{name}m" if version < (3, 8) else name
    accepted = [
        *tags.cpython_tags(version, [abi], platforms),
        *tags.compatible_tags(version, name, platforms),
    ]
    return {tag: rank for rank, tag in reversed(list(enumerate(accepted)))}


@frozen(kw_only=True)
class FileChooser:
    sources: Sources
    local_wheels: LocalWheels
    tag_ranks: dict[tags.Tag, int]
    kept: Sequence[PythonPackage]
    """The previous lock's packages, whose files are chosen again where uv still lists them."""
    hashed: Sequence[RequirementEntry]
    """The requirements that accept only files with certain hashes."""

    def package(self, pin: Pin, place: Place = ("python",)) -> PythonPackage:
        if local := self.local_wheels.package(pin):
            return local
        package = PythonPackage(name=pin.name, version=pin.version or "0")
        locked = [
            source
            for old in self.kept
            if old.name == package.name and (source := old.wheel or old.source)
        ]
        if git := pin.git:
            url = _lockable(git.url, pin, place)
            kept = next((source for source in locked if source.commit == git.commit), None)
            source = kept or self.sources.pin_git(url, git.commit, place)
            source = evolve(source, rev=git.rev)
            return evolve(package, source=source, subdirectory=git.subdirectory)

        file = self._best_file(package, pin, locked, place)
        if path := self.local_wheels.path_of(file):
            return self.local_wheels.package_at(path, pin)
        url = _lockable(_lock_url(file, pin, locked), pin, place)
        if kept := {source.url: source for source in locked}.get(url):
            source = kept
        elif file.sha256:
            source = Source(url=url, sha256=file.sha256, size=file.size)
        else:
            source = self.sources.pin_file(url, place)
        if file.is_wheel:
            return evolve(package, wheel=source)
        return evolve(package, source=source, subdirectory=file.subdirectory)

    def _best_file(
        self, package: PythonPackage, pin: Pin, locked: Sequence[Source], place: Place
    ) -> File:
        files = [f for f in self._with_listed_hash(package, pin.files) if self._rank(f) is not None]
        if not files or not (files[0].url or self.local_wheels.path_of(files[0])):
            raise refusal(
                place,
                f"{package.pin} has no file that Nix can fetch for this Python",
                "Set python.version to one that this lock is for, or make the lock again for Linux."
                if isinstance(place, Line)
                else "Choose another version, or an index that is served over HTTP.",
            )
        # The file in the lock wins over a wheel that was uploaded later. An extension's source does
        # not: its table may have been removed in order to get the wheel.
        of_extensions = {old.source.url for old in self.kept if old.source and old.declared}
        winning = {source.url for source in locked} - of_extensions

        def url_of(file: File) -> str | None:
            path = self.local_wheels.path_of(file)
            return PROJECT_SCHEME + path if path else _lock_url(file, pin, locked)

        return min(files, key=lambda file: (url_of(file) not in winning, self._rank(file)))

    def _with_listed_hash(self, package: PythonPackage, files: list[File]) -> list[File]:
        # An exported requirements file has a line for each version that any platform might take.
        lines = [
            wanted
            for wanted in self.hashed
            if wanted.name == package.name
            and Requirement(wanted.text).specifier.contains(package.version, prereleases=True)
        ]
        listed = {sha256 for wanted in lines for sha256 in wanted.hashes}
        accepted = [file for file in files if file.sha256 in listed]
        if lines and not accepted:
            raise refusal(
                lines[0].place,
                f"no file of {package.pin} for this Python has one of these hashes",
                "Generate the hashes again, for Linux and this Python.",
            )
        return accepted or files

    def _rank(self, file: File) -> int | None:
        """Lower is better. None for a wheel that the image cannot use."""
        if not file.is_wheel:
            return max(self.tag_ranks.values()) + 1
        usable = parse_wheel_filename(file.name)[3] & self.tag_ranks.keys()
        return min((self.tag_ranks[tag] for tag in usable), default=None)


def _lock_url(file: File, pin: Pin, locked: Iterable[Source]) -> str | None:
    """The URL to record. None for a file that a mirror of PyPI keeps in a layout of its own."""
    assert file.url is not None
    url = file.url.partition("#")[0]
    if pin.pypi_index is None:
        # The query in an index's link is a signature, which is secret and soon expires.
        return url if pin.archive else url.partition("?")[0]
    if found := pypi.FILE.fullmatch(url):
        return f"mirror://pypi/{found['path']}"
    same_file = (source.url for source in locked if source.sha256 == file.sha256)
    return next((url for url in same_file if url.startswith("mirror://pypi/")), None)


def _lockable(url: str | None, pin: Pin, place: Place) -> str:
    """Refuses a URL that would put the user's mirror or a secret in the lock."""
    if url is None:
        assert pin.pypi_index is not None
        raise refusal(
            place,
            f"the mirror of PyPI {describe_location(pin.pypi_index)} does not keep {pin.name} where"
            " PyPI would, so only its own address could stand in the lock",
            "Lock without that mirror, or make it one of the project's indexes:\n"
            + example_setting(pin.pypi_index),
        )
    if part := secret_in(url):
        raise refusal(
            place,
            f"the address of {pin.name} {describe_location(url)} holds a credential ({part})",
            "Remove it there, and give the host a login in ~/.netrc."
            if isinstance(place, Line)
            else "Give that address in python.overrides, with ${NAME} in place of the secret.",
        )
    return url
