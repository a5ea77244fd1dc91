"""Locks an environment to build in for each package that comes as source."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from attrs import Factory, define, evolve

from nixgen.errors import Place, refusal
from nixgen.host import console
from nixgen.lock.model import PythonLock, PythonPackage, closure
from nixgen.manifest.python.metadata import checked_metadata
from nixgen.resolve.python.extensions import PinnedExtension
from nixgen.resolve.python.local_wheels import LocalWheels
from nixgen.resolve.python.pins import Pinner
from nixgen.resolve.python.probe import ProbeError, probe
from nixgen.resolve.python.uv import Request, UnresolvableError, Uv
from nixgen.stack.torch import NUMPY_FOR_OLD_TORCH, SETUPTOOLS_FOR_OLD_TORCH, Torch, is_old


@define
class BuildPlanner:
    uv: Uv
    pinner: Pinner
    wheels: LocalWheels
    runtime: dict[str, PythonPackage]
    torch: Torch | None
    previous: PythonLock | None
    updating: frozenset[str]
    _planned: dict[str, PythonPackage] = Factory(dict)
    _under_way: list[str] = Factory(list)
    _extensions: dict[str, PinnedExtension] = Factory(dict)

    def plan(self, version: str, extensions: Sequence[PinnedExtension]) -> PythonLock:
        self._extensions = {extension.package.pin: extension for extension in extensions}
        packages = {name: self._with_plan(self.runtime[name]) for name in sorted(self.runtime)}
        in_image = {package.pin for package in packages.values()}
        return PythonLock(
            version=version,
            packages=packages,
            build_packages={p: self._planned[p] for p in sorted(self._planned.keys() - in_image)},
        )

    def _with_plan(self, package: PythonPackage) -> PythonPackage:
        if package.pin in self._planned:
            return self._planned[package.pin]
        in_image = self.runtime.get(package.name)
        package = in_image if in_image and in_image.pin == package.pin else package
        if package.pin in self._under_way:
            raise refusal(
                ("python",),
                f"these need each other to build: {', '.join(self._under_way)}",
                "Choose a version of one of them that has a wheel.",
            )
        if package.wheel is None:
            self._under_way.append(package.pin)
            tools = [self._with_plan(tool) for tool in self._build_environment(package)]
            package = evolve(package, build_requires=tuple(sorted(tool.pin for tool in tools)))
            self._under_way.pop()
        self._planned[package.pin] = package
        return package

    def _build_environment(self, package: PythonPackage) -> list[PythonPackage]:
        extension = self._extensions.get(package.pin)
        place: Place = extension.place if extension else ("python",)
        requires = extension.build_requires if extension else self._asked_by(package, place)

        # A build keeps its own pins, so that bumping a package in the image recompiles nothing.
        # What it shares a binary interface with must be the image's, though.
        with_torch = [self.runtime[name] for name in sorted(closure(["torch"], self.runtime))]
        exact = [p for p in with_torch if p.name == "torch" or p.name.startswith("nvidia-")]
        preferred = {name: tool for name, tool in self.runtime.items() if tool.wheel}
        preferred |= {tool.name: tool for tool in self._built_with_before(package)}
        preferred |= {name: self.runtime[name] for name in ["numpy"] if name in self.runtime}
        limits = [tool.pin for tool in exact]
        if extension and extension.builds_with_torch and self.torch and is_old(self.torch.version):
            limits += [NUMPY_FOR_OLD_TORCH, SETUPTOOLS_FOR_OLD_TORCH]
        # Another extension is the project's own build of it, never a namesake from an index.
        others = {e.package.name: e for e in self._extensions.values() if e is not extension}
        try:
            with (
                tempfile.TemporaryDirectory() as stubs,
                console.working(f"Resolving what builds {package.name}"),
            ):
                own = [e.as_requirement(Path(stubs), with_extras=False) for e in others.values()]
                request = Request(
                    requirements=requires,
                    constraints=[*limits, *own, *self.wheels.as_constraints()],
                    preferred=list(preferred.values()),
                )
                pins = self.uv.pins(request)
            return [
                self.runtime[pin["name"]]
                if pin["name"] in others
                else self.wheels.package(pin) or self.pinner.package(pin)
                for pin in pins
            ]
        except UnresolvableError as error:
            raise refusal(
                place,
                f"the build requirements of {package.pin} cannot be met:\n{error}",
                "Choose another version of it, or of torch if it is named above.",
            ) from None

    def _built_with_before(self, package: PythonPackage) -> list[PythonPackage]:
        if self.previous is None or package.name in self.updating:
            return []
        old = self.previous.build_packages.get(package.pin) or self.previous.packages.get(
            package.name
        )
        tools = self.previous.build_environment(old) if old else []
        return [tool for tool in tools if tool.name not in self.updating]

    def _asked_by(self, package: PythonPackage, place: Place) -> tuple[str, ...]:
        assert package.source is not None
        way_out = f"Give it a table, [python.extensions.{package.name}], to say how it builds."

        def torch() -> Torch:
            if self.torch is None:
                raise refusal(place, f"{package.pin} builds against torch", "Require torch too.")
            return self.torch

        with self.pinner.sources.opened(package.source, place) as tree:
            folder = tree / (package.subdirectory or "")
            static = checked_metadata(folder, place)
            # uv has the version and the run-time requirements already.
            static = evolve(static, version=package.version, requires=())
            try:
                with console.working(f"Asking {package.name} what builds it"):
                    metadata = probe(folder, static, self.uv, torch, {}, tree)
            except ProbeError as error:
                cause = (
                    f"{package.pin} comes only as source, and its build backend failed:\n{error}"
                )
                raise refusal(place, cause, way_out) from None
        return (*metadata.build_system, *metadata.asked_by_backend)
