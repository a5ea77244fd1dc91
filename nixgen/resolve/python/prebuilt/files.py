"""Fetches one prebuilt file, and refuses it unless it fits the image."""

from collections.abc import Callable, Iterator
from pathlib import Path
from urllib.parse import unquote, urlsplit

from attrs import frozen
from packaging.utils import parse_wheel_filename
from packaging.version import Version

from nixgen.host import console
from nixgen.lock.model import Declared, PythonPackage, Source
from nixgen.manifest.python.local_requirements import PROJECT_SCHEME
from nixgen.net.download import download
from nixgen.recipes.base import Build
from nixgen.resolve.python.context import PythonContext
from nixgen.resolve.python.prebuilt.contents import Contents, UnreadableError, read_contents
from nixgen.resolve.python.prebuilt.fit import BuiltFor, archs_of, missing_archs
from nixgen.stack import archs
from nixgen.stack.cuda import Release
from nixgen.stack.torch import Torch
from nixgen.values.addresses import secret_in_requirements


class MisfitError(Exception):
    def __init__(self, url: str, *reasons: str) -> None:
        super().__init__(f"{file_name(url)} {'; and it '.join(dict.fromkeys(reasons))}")


@frozen(kw_only=True)
class Wanted:
    context: PythonContext
    name: str
    version: str | None
    torch: Callable[[], Torch]
    """Lazy, as it costs a solve, and a file may have no use for torch."""

    def check_wheel_name(self, url: str) -> BuiltFor:
        """What the name alone tells, before hundreds of megabytes are downloaded."""
        name, version, _, tags = parse_wheel_filename(file_name(url))
        built_for = BuiltFor.from_label(version.local or "")
        reasons = list(self._other_package(name, version))
        if not tags & self.context.files.tag_ranks.keys():
            reasons.append(
                f"is built for {', '.join(sorted(map(str, tags)))}, but the image has Python"
                f" {self.context.python_version} on {self.context.project.manifest.platform.system}"
            )
        reasons += self._other_stack(built_for, uses_torch=bool(built_for.torch))
        if reasons:
            raise MisfitError(url, *reasons)
        return built_for

    def package_in(self, file: Source, stated: BuiltFor) -> PythonPackage:
        """`stated` is what its name or its channel says. It depends on torch if it is built so."""
        try:
            path = self._fetched(file)
            with console.working(f"Reading {file_name(file.url)}"):
                contents = read_contents(path, is_conda=not file_name(file.url).endswith(".whl"))
        except UnreadableError as error:
            raise MisfitError(file.url, str(error)) from None
        uses_torch = bool(stated.torch or contents.links_to_torch)
        if reasons := list(self._misfits(contents, stated, uses_torch=uses_torch)):
            raise MisfitError(file.url, *reasons)
        has_kernels = bool(contents.device_code)
        return PythonPackage(
            name=self.name,
            version=str(contents.version),
            license=contents.license,
            depends=("torch",) if uses_torch else (),
            wheel=file,
            declared=Declared(requires=contents.requires, kernels=has_kernels),
            build=Build(archs=archs_of(contents.device_code) or None, kernels=has_kernels),
        )

    def _fetched(self, file: Source) -> Path:
        if file.url.startswith(PROJECT_SCHEME):
            return self.context.project.root / file.url.removeprefix(PROJECT_SCHEME)
        sources = self.context.sources
        return download(file.url, file.sha256, offline=sources.offline, logins=sources.logins)

    def _misfits(self, contents: Contents, stated: BuiltFor, *, uses_torch: bool) -> Iterator[str]:
        yield from self._other_package(contents.name, contents.version)
        python, cuda = self.context.python_version, self.context.project.manifest.cuda
        if python not in contents.requires_python:
            yield f"requires Python {contents.requires_python}, but the image has {python}"
        if part := secret_in_requirements(contents.requires):
            yield f"requires an address that holds a credential ({part})"
        for built_for in sorted({stated, *contents.built_for}, key=repr):
            yield from self._other_stack(built_for, uses_torch=uses_torch)
        asked = archs.merged(cuda.archs if cuda else ())
        if asked and stated.cuda and not contents.device_code:
            yield "should have CUDA kernels, but none of its files has any"
        yield from (f"is built {reason}" for reason in missing_archs(contents.device_code, asked))

    def _other_package(self, name: str, version: Version) -> Iterator[str]:
        if name != self.name:
            yield f"is the package {name}, not {self.name}"
        elif self.version and Version(self.version).public != version.public:
            yield f"is version {version.public}, not {self.version}"

    def _other_stack(self, built_for: BuiltFor, *, uses_torch: bool) -> Iterator[str]:
        cuda = self.context.project.manifest.cuda
        if uses_torch:
            yield from (f"is built {reason}" for reason in built_for.misfits(self.torch()))
        elif (
            cuda
            and cuda.version
            and built_for.cuda not in (None, Release.parse(cuda.version).major)
        ):
            yield f"is built for CUDA {built_for.cuda}, but cuda.version is {cuda.version}"


def file_name(url: str) -> str:
    if url.startswith(PROJECT_SCHEME):
        return url.rpartition("/")[2]
    return unquote(urlsplit(url).path.rpartition("/")[2])
