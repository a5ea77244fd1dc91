"""Wheels that are files of the project. uv gets their full paths, and the lock relative ones."""

import posixpath
import zipfile
from collections.abc import Collection
from pathlib import Path
from typing import Self

from attrs import frozen
from packaging.tags import Tag
from packaging.utils import parse_wheel_filename

from nixgen.errors import Line, Problems, refusal
from nixgen.host.digests import sha256_of
from nixgen.lock.local_wheels import local_path
from nixgen.lock.model import PythonPackage, Source
from nixgen.manifest.project import Project
from nixgen.manifest.python.local_packages import check_is_readable, wheel_path
from nixgen.manifest.python.local_requirements import PROJECT_SCHEME, check_path, path_in_file_url
from nixgen.manifest.python.pins import File, Pin
from nixgen.manifest.python.requirements import RequirementEntry
from nixgen.manifest.python.wheel_folders import wheels_in
from nixgen.resolve.python.licenses import license_in
from nixgen.values.checks import InvalidValueError


@frozen
class LocalWheels:
    root: Path
    named: dict[str, str]
    """The path of each package whose requirement names its wheel."""

    @classmethod
    def of(cls, project: Project) -> Self:
        required = project.requirements.packages
        return cls(project.root, {w.name: path for w in required if (path := wheel_path(w))})

    def as_requirement(self, wanted: RequirementEntry) -> str | None:
        path = wheel_path(wanted)
        return path and f"{wanted.text.partition(' @ ')[0]} @ {(self.root / path).as_uri()}"

    def as_constraints(self) -> list[str]:
        return [f"{name} @ {(self.root / path).as_uri()}" for name, path in self.named.items()]

    def package(self, pin: Pin) -> PythonPackage | None:
        """None if the pin is not of a named wheel, as when an override has replaced that."""
        if pin.name not in self.named or not (pin.archive and pin.archive.path):
            return None
        return self.package_at(self.named[pin.name], pin)

    def path_of(self, file: File) -> str | None:
        """The path in the project of a file that uv found in a folder of wheels."""
        is_url = file.url and file.url.startswith("file:")
        found = Path(path_in_file_url(file.url) if file.url and is_url else file.path or "")
        return str(found.relative_to(self.root)) if found.is_relative_to(self.root) else None

    def package_at(self, path: str, pin: Pin) -> PythonPackage:
        if not path.endswith(".whl"):
            raise refusal(
                Line(path),
                f"{pin.name} would come from this source archive, but only wheels can be local",
                "Put a wheel beside it with `pip wheel --no-deps`, or remove it.",
            )
        try:
            check_path(self.root, path)
            check_is_readable(self.root, path)
        except InvalidValueError as error:
            raise refusal(("python",), error.cause, error.way_out) from None
        with zipfile.ZipFile(self.root / path) as archive:
            names = (name for name in archive.namelist() if name.endswith(".dist-info/METADATA"))
            license = license_in(archive.read(min(names, key=len))) or None
        size = (self.root / path).stat().st_size
        file = Source(url=PROJECT_SCHEME + path, sha256=sha256_of(self.root / path), size=size)
        return PythonPackage(name=pin.name, version=pin.version or "0", license=license, wheel=file)


def check_local_wheels(project: Project, accepted: Collection[Tag], python_version: str) -> None:
    """uv would pass over a missing folder or a damaged wheel, and lock something else."""
    root, requirements, problems = project.root, project.requirements, Problems()
    for wanted in requirements.packages:
        if (path := wheel_path(wanted)) and not _fits(path, accepted):
            problems.add(wanted.place, *_for_another_python(path, project, python_version))
    for folder in requirements.wheel_folders:
        place = requirements.index_places.get(PROJECT_SCHEME + folder, ("python", "indexes"))
        try:
            if not posixpath.isdir(root / folder):
                way_out = 'Name a folder of wheels, or an address that starts with "https://".'
                raise InvalidValueError(f"there is no folder {folder}", way_out)
            check_path(root, folder)
            for wheel in wheels_in(root, [folder]):
                if _fits(wheel.path, accepted):
                    check_is_readable(root, wheel.path)
        except InvalidValueError as error:
            problems.add(place, error.cause, error.way_out)
    problems.raise_any()


def unfit_wheel(
    project: Project, names: Collection[str], accepted: Collection[Tag], python_version: str
) -> tuple[str, str] | None:
    """A cause and a way out, if the folders have one of `names` only for other Pythons."""
    offered = list(wheels_in(project.root, project.requirements.wheel_folders))
    usable = {wheel.name for wheel in offered if _fits(wheel.path, accepted)}
    unfit = next((w for w in offered if w.name in names and w.name not in usable), None)
    return _for_another_python(unfit.path, project, python_version) if unfit else None


def is_local(package: PythonPackage) -> bool:
    return local_path(package.wheel) is not None


def _fits(path: str, accepted: Collection[Tag]) -> bool:
    return any(tag in accepted for tag in parse_wheel_filename(posixpath.basename(path))[3])


def _for_another_python(path: str, project: Project, version: str) -> tuple[str, str]:
    return (
        f"{path} is for another Python or platform: the image has Python {version} on"
        f" {project.manifest.platform.system}",
        "Replace it with a wheel that fits, or set python.version to the wheel's.",
    )
