"""Finds the packages that have no table, but come as source and need a recipe, torch or nvcc."""

import re
from collections.abc import Callable
from typing import Any

from attrs import Factory, define, evolve

from nixgen.errors import Place, refusal
from nixgen.lock.model import PythonPackage, Source
from nixgen.manifest.python.metadata import checked_metadata
from nixgen.recipes.python import recipe_for
from nixgen.recipes.tables import Extension
from nixgen.resolve.python.extensions import ExtensionReader, PinnedExtension
from nixgen.resolve.python.fetched_projects import check_fetched_project
from nixgen.resolve.python.pins import blamed
from nixgen.resolve.python.uv import Request, UnresolvableError

Pins = list[dict[str, Any]]

_FAILED_BUILD = re.compile(r"Failed to (?:download and )?build `([\w.-]+)(?:==([^`]+)| @ ([^`]+))`")
_MOST_ROUNDS = 30


@define
class ImpliedExtensions:
    reader: ExtensionReader
    package_of: Callable[[dict[str, Any]], PythonPackage]
    source_at: Callable[[str, str], tuple[Source, str | None]]
    """For a name and its address: the pinned source, and the subdirectory in it."""
    python_version: str
    found: dict[str, PinnedExtension] = Factory(dict)
    """By pin. Some may be of versions that uv tried and gave up."""

    def resolve(self, request: Request) -> tuple[Request, Pins]:
        """Resolves again each time that it learns what one of them requires."""
        tried: set[str] = set()
        for _ in range(_MOST_ROUNDS):
            known = [extension.as_known_metadata() for extension in self.found.values()]
            request = evolve(request, known_metadata=known)
            try:
                pins = self.reader.uv.pins(request)
            except UnresolvableError as error:
                failed = _FAILED_BUILD.search(str(error))
                if not failed or failed[0] in tried:
                    raise
                tried.add(failed[0])
                self._read_failed(failed[1], failed[2], failed[3], self._place(str(error)))
                continue
            sources = [self.package_of(pin) for pin in pins if _comes_as_source(pin)]
            if not [package for package in sources if self._read_if_needed(package)]:
                return request, pins
        raise refusal(
            ("python",),
            f"no version fits among the many tried of {', '.join(self.found)}",
            "Pin the version that you want.",
        )

    def resolve_without(self, request: Request) -> tuple[Request, Pins]:
        """Leaves out what uv cannot build. To read those, one must know the torch first."""
        while True:
            try:
                return request, self.reader.uv.pins(request)
            except UnresolvableError as error:
                failed = _FAILED_BUILD.search(str(error))
                if not failed or failed[1] in request.excludes:
                    raise
                request = evolve(request, excludes=[*request.excludes, failed[1]])

    def _read_failed(self, name: str, version: str | None, url: str | None, place: Place) -> None:
        if version:
            self._read(name, version, self.reader.sdist(name, version, place), None, place)
        elif url:
            self._read(name, None, *self.source_at(name, url), place)

    def _read_if_needed(self, package: PythonPackage) -> bool:
        if package.pin in self.found or package.source is None:
            return False
        place = self._place(package.name)
        if not recipe_for(package.name).name:
            cuda = self.reader.project.manifest.cuda
            with self.reader.pinner.sources.opened(package.source, place) as tree:
                folder = tree / (package.subdirectory or "")
                wants_nvcc = cuda and cuda.archs and any(folder.rglob("*.cu"))
                if not (wants_nvcc or checked_metadata(folder, place).builds_with_torch):
                    return False
        self._read(package.name, package.version, package.source, package.subdirectory, place)
        return True

    def _read(
        self, name: str, version: str | None, source: Source, subdirectory: str | None, place: Place
    ) -> None:
        if (reason := recipe_for(name).not_on_pypi) and source.url.startswith("mirror://pypi/"):
            way_out = f"Add [python.extensions.{name}] with a `rev`, or list it in python.exclude."
            raise refusal(place, f"a package requires {name}, but {reason}", way_out)
        table = Extension(version=version, subdirectory=subdirectory or ".")
        extension = self.reader.pin(name, table, place, source)
        # uv has compared the image's Python with what an index says of its files.
        if source.commit:
            check_fetched_project(extension, self.reader, self.python_version)
        self.found[extension.package.pin] = extension

    def _place(self, text: str) -> Place:
        culprit = blamed(text, self.reader.project.requirements.packages)
        return culprit.place if culprit else ("python",)


def _comes_as_source(pin: dict[str, Any]) -> bool:
    archive = pin.get("archive", {})
    is_wheel = archive.get("url", archive.get("path", "")).partition("#")[0].endswith(".whl")
    return not (pin.get("wheels") or is_wheel)
