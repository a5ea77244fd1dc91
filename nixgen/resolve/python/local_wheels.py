"""Wheels that are files of the project. uv gets their full paths, and the lock relative ones."""

import zipfile
from pathlib import Path
from typing import Self

from attrs import frozen

from nixgen.lock.model import PythonPackage, Source
from nixgen.manifest.project import Project
from nixgen.manifest.python.local_packages import wheel_path
from nixgen.manifest.python.local_requirements import PROJECT_SCHEME
from nixgen.manifest.python.requirements import RequirementEntry
from nixgen.resolve.python.licenses import license_in
from nixgen.resolve.python.pylock import Pin


@frozen
class LocalWheels:
    root: Path
    files: dict[str, tuple[str, str]]
    """By package: the path and the hash."""

    @classmethod
    def of(cls, project: Project) -> Self:
        required = project.requirements.packages
        files = {w.name: (path, w.hashes[0]) for w in required if (path := wheel_path(w))}
        return cls(project.root, files)

    def as_requirement(self, wanted: RequirementEntry) -> str | None:
        path = wheel_path(wanted)
        return path and f"{wanted.text.partition(' @ ')[0]} @ {(self.root / path).as_uri()}"

    def as_constraints(self) -> list[str]:
        return [f"{name} @ {(self.root / path).as_uri()}" for name, (path, _) in self.files.items()]

    def package(self, pin: Pin) -> PythonPackage | None:
        """None if the pin is not of a local wheel, as when an override has replaced that."""
        if pin.name not in self.files or not (pin.archive and pin.archive.path):
            return None
        path, sha256 = self.files[pin.name]
        with zipfile.ZipFile(self.root / path) as archive:
            names = (name for name in archive.namelist() if name.endswith(".dist-info/METADATA"))
            license = license_in(archive.read(min(names, key=len))) or None
        file = Source(
            url=PROJECT_SCHEME + path, sha256=sha256, size=(self.root / path).stat().st_size
        )
        return PythonPackage(name=pin.name, version=pin.version or "0", license=license, wheel=file)


def is_local(package: PythonPackage) -> bool:
    return bool(package.wheel and package.wheel.url.startswith(PROJECT_SCHEME))
