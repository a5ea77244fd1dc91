"""Resolves the image's Python packages, and the build requirements of those that need building."""

import re
import tempfile
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs

from attrs import evolve
from packaging.requirements import Requirement

from nixgen.errors import InputError, Problem, Problems, refusal
from nixgen.host import console
from nixgen.lock.model import PythonLock, PythonPackage, Source, closure
from nixgen.manifest.model import Manifest
from nixgen.manifest.project import Project
from nixgen.manifest.python.interpreter import unmet
from nixgen.manifest.python.local_packages import wheel_path
from nixgen.manifest.python.requirements import Wanted
from nixgen.resolve.python.builds import BuildPlanner
from nixgen.resolve.python.extensions import ExtensionReader, PinnedExtension
from nixgen.resolve.python.fetched_projects import check_fetched_project
from nixgen.resolve.python.implied import ImpliedExtensions
from nixgen.resolve.python.licenses import with_licenses
from nixgen.resolve.python.local_wheels import LocalWheels, is_local
from nixgen.resolve.python.old_torch import resolve_fitting_torch
from nixgen.resolve.python.pins import Pinner, blamed, ranked_tags
from nixgen.resolve.python.plans import plan_build
from nixgen.resolve.python.uv import Request, UnresolvableError, Uv
from nixgen.resolve.sources.tables import Tables
from nixgen.resolve.toolkit import Toolkit
from nixgen.stack import torch as torch_rules
from nixgen.stack.cuda import Release
from nixgen.stack.torch import Torch

Packages = dict[str, PythonPackage]

_GIT_URL = re.compile(r"git\+(\w+://[^/]+/[^@#]+)(?:@([^#]+))?(#.*)?")


def torch_in(packages: Packages, manifest: Manifest | None = None) -> Torch | None:
    if "torch" not in packages:
        return None
    version = packages["torch"].version
    needed = {name: packages[name].version for name in sorted(closure(["torch"], packages))}
    wheel, named = packages["torch"].wheel, manifest and manifest.cuda and manifest.cuda.version
    is_pypis = wheel and wheel.url.startswith("mirror://pypi/")
    assumed = Release.parse(named) if named and not is_pypis else None
    return Torch(version, torch_rules.cuda_of(version, needed, assumed))


class PythonResolver:
    def __init__(
        self,
        project: Project,
        version: str,
        uv: Uv,
        tables: Tables,
        previous: PythonLock | None,
        updating: frozenset[str],
    ) -> None:
        assert project.manifest.python is not None
        self._project, self._table = project, project.manifest.python
        self._version, self._uv, self._sources = version, uv, tables.sources
        self._previous, self._updating = previous, updating
        kept = [package for package in previous or () if package.name not in updating]
        self._preferred = [p for p in kept if previous and previous.packages.get(p.name) == p]
        wanted = [*project.requirements.packages, *project.requirements.constraints]
        hashed = [w for w in wanted if w.hashes and not wheel_path(w)]
        self._wheels = LocalWheels.of(project)
        self._pinner = Pinner(tables.sources, ranked_tags(version), kept, hashed)
        self._git: dict[str, Source] = {}
        self._reader = ExtensionReader(
            project, uv, self._pinner, tables, cache(self._torch_for_probes)
        )
        self._implied = ImpliedExtensions(self._reader, self._package, self._source_at, version)
        self._extensions: list[PinnedExtension] = []

    def resolve(self) -> Packages:
        """The packages of the image. What builds them needs the toolkit, and so comes later."""
        problems = Problems()
        for limit in self._project.requirements.python_limits:
            if self._version not in Requirement(limit.text).specifier:
                problems.found.append(unmet(limit, self._version))
        problems.raise_any()
        for name, table in self._table.extensions.items():
            with problems.gathering():
                keys = ("python", "extensions", name)
                extension = self._reader.pin(name, table, keys)
                check_fetched_project(extension, self._reader, self._version)
                self._extensions.append(extension)
        with problems.gathering():
            packages = self._resolve_runtime(self._extensions)
        problems.raise_any()
        return packages

    def with_builds(
        self, packages: Packages, toolkit: Toolkit | None, libraries: Mapping[str, str]
    ) -> PythonLock:
        torch, problems = torch_in(packages, self._project.manifest), Problems()
        pins = {package.pin for package in packages.values() if package.declared}
        implied = [found for pin, found in self._implied.found.items() if pin in pins]
        extensions = [*self._extensions, *implied]
        for extension in extensions:
            with problems.gathering():
                build = plan_build(extension, self._reader, toolkit, torch, libraries)
                name = extension.package.name
                packages = packages | {name: evolve(packages[name], build=build)}
        problems.raise_any()
        locked_before = self._previous.packages if self._previous else {}
        fetched = {name: package for name, package in packages.items() if not is_local(package)}
        packages = packages | with_licenses(fetched, locked_before, self._sources)
        planner = BuildPlanner(
            self._uv, self._pinner, self._wheels, packages, torch, self._previous, self._updating
        )
        return planner.plan(self._version, extensions)

    def _torch_for_probes(self) -> Torch:
        """The torch that the image will have, as far as can be told without its extensions."""
        asked, manifest = self._project.requirements, self._project.manifest
        kept = torch_in({p.name: p for p in self._preferred}, manifest)
        pins = {wanted.text for wanted in asked.packages}
        if kept and f"torch=={kept.version}" in pins and not asked.overrides:
            return kept
        torch = torch_in(self._resolve_runtime([], preview=True), manifest)
        if torch is None:
            raise refusal(("python", "exclude"), "an extension needs torch", "Do not exclude it.")
        return torch

    def _resolve_runtime(
        self, extensions: Sequence[PinnedExtension], *, preview: bool = False
    ) -> Packages:
        asked = self._project.requirements
        unread = {Wanted(name, ()).name for name in self._table.extensions} - {
            extension.package.name for extension in extensions
        }
        with tempfile.TemporaryDirectory() as stubs, console.working("Resolving Python packages"):
            request = Request(
                requirements=[
                    "pip",
                    *(["torch"] if preview else []),
                    *(
                        self._wheels.as_requirement(w) or self._with_commit(w)
                        for w in asked.packages
                    ),
                    *(extension.as_requirement(Path(stubs)) for extension in extensions),
                ],
                constraints=[wanted.text for wanted in asked.constraints],
                overrides=[self._with_commit(wanted) for wanted in asked.overrides],
                excludes=[*self._table.exclude, *sorted(unread)],
                preferred=self._preferred,
                options=[
                    *(f"--only-binary={name}" for name in asked.only_binary),
                    *(f"--no-binary={name}" for name in asked.no_binary),
                ],
            )
            try:
                if preview:
                    request, pins = self._implied.resolve_without(request)
                else:
                    request, pins = resolve_fitting_torch(self._implied.resolve, request, asked)
                needs = self._uv.dependencies(request, pins)
            except UnresolvableError as error:
                raise self._explained(str(error), request, extensions) from None

        built = {extension.package.name: extension.package for extension in extensions}
        return {
            pin["name"]: evolve(
                built.get(pin["name"]) or self._package(pin),
                depends=tuple(sorted(needs[pin["name"]])),
            )
            for pin in pins
        }

    def _with_commit(self, wanted: Wanted) -> str:
        """Pins a git requirement here, as uv knows no dates for branches."""
        requirement = Requirement(wanted.text)
        if not (found := _GIT_URL.fullmatch(requirement.url or "")):
            return wanted.text
        url, rev, fragment = found.groups()
        old = next((p.source for p in self._preferred if p.name == wanted.name), None)
        source = self._sources.pin_git(url, rev, wanted.place, self._git.get(wanted.name, old))
        self._git[wanted.name] = source
        requirement.url = f"git+{url}@{source.commit}{fragment or ''}"
        return str(requirement)

    def _package(self, pin: dict[str, Any]) -> PythonPackage:
        package = self._wheels.package(pin) or self._pinner.package(pin)
        if "vcs" in pin and package.name in self._git:
            package = evolve(package, source=self._git[package.name])
        found = self._implied.found.get(package.pin)
        return found.package if found and package.source else package

    def _source_at(self, name: str, address: str) -> tuple[Source, str | None]:
        url, _, fragment = address.partition("#")
        subdirectory = parse_qs(fragment).get("subdirectory", [None])[0]
        if found := _GIT_URL.fullmatch(url):
            source = self._git.get(name) or self._sources.pin_git(found[1], found[2], ("python",))
            return source, subdirectory
        return self._sources.pin_file(url, ("python",)), subdirectory

    def _explained(
        self, report: str, request: Request, extensions: Sequence[PinnedExtension]
    ) -> InputError:
        """uv stops at its first conflict. Each further one shows once the culprit is left out."""
        problems: list[Problem] = []
        while True:
            culprit, problem = self._problem(report, extensions)
            problems.append(problem)
            if culprit is None or culprit.name in request.excludes:
                break
            request = evolve(request, excludes=[*request.excludes, culprit.name])
            try:
                self._implied.resolve_without(request)
                break
            except UnresolvableError as error:
                report = str(error)
        return InputError(*problems)

    def _problem(
        self, report: str, extensions: Sequence[PinnedExtension]
    ) -> tuple[Wanted | None, Problem]:
        asked = self._project.requirements
        tables = [Wanted(extension.package.name, extension.place) for extension in extensions]
        culprit = blamed(report, [*asked.packages, *tables, *asked.constraints, *asked.overrides])
        place = culprit.place if culprit else ("python",)
        if failed := re.search(r"Failed to (?:download and )?build `([\w.-]+)", report):
            return culprit, Problem(
                place,
                f"{failed[1]} comes only as source, and cannot say what it requires:\n{report}",
                f"Give it a table, [python.extensions.{failed[1]}], with its source"
                " and the `build-requires` that it lacks.",
            )
        if "invalid package format" in report:
            cause = f"an index gave a file that is damaged or cut off:\n{report}"
            return culprit, Problem(place, cause, "Try again, or choose another version.")
        return culprit, Problem(
            place,
            f"these requirements cannot be met for Python {self._version}:\n{report}",
            "Correct the name, loosen a version, or force one in python.overrides.",
        )
