"""Packages that another tool's lock has decided. nixgen takes them as they are, and adds others."""

import hashlib
import posixpath
from collections.abc import Callable, Iterator, Mapping
from pathlib import PurePosixPath
from typing import Any

from attrs import evolve, frozen
from packaging.markers import Marker
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name, canonicalize_version, parse_wheel_filename

from nixgen.errors import Line, Place, Problem, refusal
from nixgen.manifest.python.pins import Pin, pin_of
from nixgen.net import pypi
from nixgen.recipes.tables import Extension
from nixgen.values.addresses import is_same_url, without_login


@frozen(kw_only=True)
class LockedPackage:
    pin: Pin
    """The paths of its files are relative to the manifest's folder."""
    place: Line
    update_hint: str
    """A sentence that says how to give it another version."""
    index: str | None = None
    folder: str | None = None
    """For a local source tree. It is relative to the manifest's folder."""
    editable: bool = False
    depends: tuple[str, ...] | None = None
    """None if the lock does not say, and only the package's own metadata does."""
    stated: tuple[tuple[str, str | None], ...] | None = None
    """The names and specifiers that a folder required when the lock was made, if that is known."""

    @property
    def name(self) -> str:
        return self.pin.name

    @property
    def summary(self) -> str:
        """Its version or source, for messages."""
        if self.folder:
            return f"from the folder {self.folder}"
        if git := self.pin.git:
            return f"at commit {git.commit[:12]}"
        return self.pin.version or "from an address"

    @property
    def as_recorded(self) -> str:
        """Changes when the package does, but not with the mirror of PyPI that the lock names."""
        urls = (file.url or file.path or "" for file in self.pin.files)
        places = [found["path"] if (found := pypi.FILE.fullmatch(url)) else url for url in urls]
        facts = [
            sorted(place.partition("?")[0] for place in places),
            sorted(file.sha256 or "" for file in self.pin.files),
            self.pin.archive and self.pin.archive.subdirectory,
            self.pin.git and (self.pin.git.url, self.pin.git.commit, self.pin.git.subdirectory),
            self.depends,
        ]
        return f"{self.summary} --hashes={hashlib.sha256(repr(facts).encode()).hexdigest()[:16]}"

    def problem_with(self, place: Place, asked: str) -> Problem:
        cause = f"this asks for {asked}, but {self.place.file} has {self.name} {self.summary}"
        return Problem(place, cause, f"Remove this, or change the lock. {self.update_hint}")


def locked_packages(
    document: Mapping[str, Any], place: Line, applies: Callable[[Marker], bool], update_hint: str
) -> list[LockedPackage]:
    """The packages of a valid pylock.toml (PEP 751) whose markers apply.

    Its paths are relative to the file at `place`. `update_hint` may contain `{name}`.
    """

    def in_project(path: str) -> str:
        return posixpath.normpath(posixpath.join(posixpath.dirname(place.file), path))

    found: dict[str, LockedPackage] = {}
    for table in document.get("packages", ()):
        if "marker" in table and not applies(Marker(table["marker"])):
            continue
        name, directory = canonicalize_name(table["name"]), table.get("directory")
        if name in found:
            cause = f"two entries for {name} apply to this image"
            raise refusal(place, cause, "Make the lock again.")
        pin = evolve(pin_of(table, without_login, in_project), name=name)
        if pin.version is None and pin.archive and pin.archive.is_wheel:
            pin = evolve(pin, version=str(parse_wheel_filename(pin.archive.name)[1]))
        found[name] = LockedPackage(
            pin=pin,
            place=place,
            update_hint=update_hint.replace("{name}", name),
            index=without_login(table["index"]) if "index" in table else None,
            folder=directory
            and in_project(posixpath.join(directory["path"], directory.get("subdirectory", ""))),
            editable=bool(directory and directory.get("editable")),
        )
    return list(found.values())


def requirement_problems(package: LockedPackage, text: str, place: Place) -> Iterator[Problem]:
    """Reports a requirement of the manifest that the locked package does not meet."""
    requirement, version = Requirement(text), package.pin.version
    if requirement.url or (version and not requirement.specifier.contains(version, True)):
        yield package.problem_with(place, text)


def completed_table(package: LockedPackage, table: Extension, place: Place) -> Extension:
    """Gives an extension's table the lock's source. Raises if the table names another."""
    pin = package.pin
    if table.prebuilt:
        return _with_locked_version(package, table, place)
    if package.folder:
        written = table.path and posixpath.normpath(f"{table.path}/{table.subdirectory}")
        if written == package.folder:
            return table
        locked = table.in_folder(package.folder, editable=package.editable)
        lock = PurePosixPath(package.place.file)
        if lock.parent == PurePosixPath(package.folder):
            # Else a new version of any package, even another variant's, would rebuild it.
            locked = evolve(locked, exclude=(f"/{lock.name}", *table.exclude))
    elif git := pin.git:
        is_same_rev = table.rev == git.rev or git.commit.startswith(table.rev or "")
        is_same_repository = is_same_url(
            (table.git or git.url).removesuffix(".git"), git.url.removesuffix(".git")
        )
        locked = evolve(
            table,
            git=table.git if table.git and is_same_repository else git.url,
            rev=table.rev if table.rev and is_same_rev else git.commit,
            subdirectory=git.subdirectory or ".",
        )
    elif pin.archive and not pin.archive.is_wheel:
        locked = evolve(table, url=pin.archive.url, subdirectory=pin.archive.subdirectory or ".")
    elif pin.sdist:
        locked = evolve(table, version=pin.version)
    else:
        cause = f"{package.place.file} has only wheels of {package.name}, and no source to compile"
        raise refusal(place, cause, f"Remove this table, or change the lock. {package.update_hint}")

    agreeing = {
        "version": canonicalize_version(table.version or "0")
        == canonicalize_version(pin.version or ""),
        "git": pin.git and table.git == locked.git,
        "rev": pin.git and table.rev == locked.rev,
        "url": pin.archive and table.url == locked.url,
        "path": False,
        "subdirectory": table.subdirectory in (".", locked.subdirectory),
    }
    for key, agrees in agreeing.items():
        if (written := getattr(table, key)) and not agrees:
            problem = package.problem_with(place, f'{key} = "{written}"')
            raise refusal(place, problem.cause, problem.way_out)
    return locked if pin.sdist else evolve(locked, version=None)


def _with_locked_version(package: LockedPackage, table: Extension, place: Place) -> Extension:
    """A published build stands only for a release. A named wheel may stand for a commit too."""
    version = package.pin.version
    if package.folder or (table.prebuilt is True and not package.pin.is_from_an_index):
        raise refusal(
            place,
            f"{package.place.file} does not take {package.name} from an index, so a published"
            " build would be other code",
            f"Remove `prebuilt`, or change the lock. {package.update_hint}",
        )
    if table.version and canonicalize_version(table.version) != canonicalize_version(version or ""):
        problem = package.problem_with(place, f'version = "{table.version}"')
        raise refusal(place, problem.cause, problem.way_out)
    return evolve(table, version=version)
