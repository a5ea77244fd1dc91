"""Solving around the packages of another tool's lock.

uv gets an empty wheel in place of each. So it asks no index for them, builds nothing, and can
neither move one nor add what that lock has left out.
"""

from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from pathlib import Path

from attrs import evolve, frozen
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from nixgen.errors import Line, Problems, refusal
from nixgen.lock.model import PythonPackage, closure
from nixgen.manifest.python.interpreter import TargetPython
from nixgen.manifest.python.locked import LockedPackage
from nixgen.manifest.python.pins import File
from nixgen.manifest.python.workspace import applicable_names, applicable_requirements
from nixgen.net import pypi
from nixgen.net.uv_settings import users_settings
from nixgen.resolve.python.file_choice import FileChooser
from nixgen.resolve.python.indexes import Indexes
from nixgen.resolve.python.stated_requirements import stated_requirements
from nixgen.resolve.python.stubs import stub_requirement
from nixgen.values import variables
from nixgen.values.addresses import is_same_url, origin


@frozen(slots=False)
class LockedPins:
    entries: Mapping[str, LockedPackage]
    files: FileChooser
    indexes: Indexes
    target: TargetPython

    def __contains__(self, name: object) -> bool:
        return name in self.entries

    @cached_property
    def packages(self) -> dict[str, PythonPackage]:
        """All but the folders, each with the file that suits the image."""
        problems, packages = Problems(), {}
        for name, entry in self.entries.items():
            if not entry.folder:
                with problems.gathering():
                    packages[name] = self.package(name)
        problems.raise_any()
        return packages

    @cached_property
    def with_dependencies(self) -> dict[str, PythonPackage]:
        return {name: evolve(p, depends=self.depends(name)) for name, p in self.packages.items()}

    def package(self, name: str, *, as_source: bool = False) -> PythonPackage:
        entry, asked = self.entries[name], self.indexes.requirements

        def as_written(file: File) -> File:
            url = file.url and variables.as_written(file.url, self.indexes.project_urls)
            path = None if url else str(self.files.local_wheels.root / (file.path or ""))
            return evolve(file, url=url, path=path)

        def is_in(names: Iterable[str]) -> bool:
            return bool({name, ":all:"} & set(map(canonicalize_name, names)))

        pin = entry.pin
        pin = evolve(
            pin,
            wheels=()
            if as_source or is_in(asked.no_binary)
            else tuple(map(as_written, pin.wheels)),
            sdist=pin.sdist and as_written(pin.sdist),
            archive=pin.archive and as_written(pin.archive),
            pypi_index=(entry.index or pypi.public_index()) if self._is_from_pypi(entry) else None,
        )
        if is_in(asked.only_binary) and not as_source:
            pin = evolve(pin, sdist=None)
        # Where that lock has a hash, it wins over the one in ours.
        is_hashed = pin.files and all(file.sha256 for file in pin.files)
        files = evolve(self.files, kept=()) if is_hashed else self.files
        package = files.package(pin, entry.place)
        if (
            is_hashed
            and package.wheel
            and package.wheel.sha256 not in (f.sha256 for f in pin.files)
        ):
            cause = f"the wheel of {name} is not the file that this lock was made with"
            raise refusal(entry.place, cause, f"Restore the file. {entry.update_hint}")
        return package

    def depends(self, name: str) -> tuple[str, ...]:
        listed = self.entries[name].depends
        return tuple(sorted(self._stated_edges[name])) if listed is None else listed

    def stub(self, name: str, folder: Path, extras: Collection[str] = ()) -> str:
        """A requirement for the stand-in. `extras` are read from the package's own metadata."""
        requires = [*self.depends(name), *self._of_extras(self._stated(name) if extras else ())]
        return stub_requirement(folder, self.packages[name], requires, extras)

    def stub_for_builds(self, name: str, folder: Path, without: str) -> str:
        """It requires all that is below it, since its dependencies' extras are not known."""
        below = closure([name], self.with_dependencies) | {*self.depends(name)}
        return stub_requirement(folder, self.packages[name], sorted(below - {name, without}))

    def requires_of_extension(self, name: str, stated: Collection[str]) -> tuple[str, ...]:
        """What the lock has of the requirements `stated`, and those that only its extras add."""
        depends = self.entries[name].depends
        if depends is None:
            depends = tuple(sorted(applicable_names(stated, self.target) & self.entries.keys()))
        return (*depends, *self._of_extras(stated))

    def refuse_changed(self, name: str, stated: Iterable[str]) -> None:
        """Refuses a requirement of a folder that the lock was not made with, and does not meet."""
        entry = self.entries[name]
        if entry.stated is None:
            return
        for requirement in applicable_requirements(stated, self.target):
            other = canonicalize_name(requirement.name)
            before = [specifier for one, specifier in entry.stated if one == other]
            is_unchanged = requirement.specifier in (SpecifierSet(one or "") for one in before)
            version = self.entries[other].pin.version if other in self else None
            # The lock has no specifier for a package with a source of its own.
            has_source = other in self and not self.entries[other].pin.is_from_an_index
            is_met = not version or has_source or requirement.specifier.contains(version, True)
            if other != name and not (before and (is_unchanged or is_met)):
                cause = f"this is out of date, as {entry.folder} now requires {requirement}"
                raise refusal(entry.place, cause, "Run `uv lock`, and then `nixgen lock`.")

    def refuse_updates(self, names: Iterable[str]) -> None:
        for name in sorted(self.entries.keys() & set(names)):
            entry = self.entries[name]
            if not entry.folder:
                cause = f"{entry.place.file} decides the version of {name}"
                raise refusal(Line("--update"), cause, entry.update_hint)

    def _of_extras(self, stated: Iterable[str]) -> list[str]:
        markers = {text: Requirement(text).marker for text in stated}
        return [
            t for t, one in markers.items() if "extra" in str(one) and not self.target.matches(one)
        ]

    def _is_from_pypi(self, entry: LockedPackage) -> bool:
        """Also true for a mirror that only the lock names, as its author's settings chose that."""
        urls = [file.url or "" for file in entry.pin.files]
        has_pypis_layout = all(map(pypi.FILE.fullmatch, urls))
        if entry.index is None:
            # pip and PDM do not say which index a file is from.
            is_own = {*map(origin, urls)} & {*map(origin, self.indexes.project_urls)}
            return entry.pin.is_from_an_index and has_pypis_layout and not is_own
        if self.indexes.is_in_project(entry.index):
            return False
        users = (index.url for index in users_settings().indexes if index.is_default)
        return has_pypis_layout or any(is_same_url(entry.index, url) for url in users)

    def _stated(self, name: str) -> tuple[str, ...]:
        return stated_requirements(self.packages[name], self.files)

    @cached_property
    def _stated_edges(self) -> dict[str, set[str]]:
        edges: dict[str, set[str]] = {name: set() for name in self.entries}
        waiting = [(name, "") for name in self.packages]
        seen = set(waiting)
        for name, extra in waiting:
            for requirement in map(Requirement, self._stated(name)):
                other = canonicalize_name(requirement.name)
                if other in self and self.target.matches(requirement.marker, [extra]):
                    edges[name] |= {other} - {name}
                    more = {(other, one) for one in requirement.extras if other in self.packages}
                    waiting += more - seen
                    seen |= more
        return edges
