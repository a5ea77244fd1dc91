"""The manifest's tables that build something: libraries and Python extensions."""

import re
from typing import Annotated, Self

from attrs import Factory, evolve, frozen

from nixgen.values import checks
from nixgen.values.kinds import (
    Address,
    CondaSpec,
    LocalPath,
    PackageName,
    Repository,
    Requirement,
    Revision,
    Settings,
    Variables,
    Words,
)


@frozen
class Built:
    """What every table that builds something takes."""

    version: str | None = None
    git: Repository | None = None
    rev: Revision | None = None
    url: Address | None = None
    path: LocalPath | None = None
    exclude: tuple[str, ...] = ()
    subdirectory: LocalPath = "."
    patches: tuple[LocalPath, ...] = ()
    pre_build: str = ""
    env: Variables = Factory(dict)
    build_packages: tuple[CondaSpec, ...] = ()
    depends: tuple[CondaSpec, ...] = ()

    @property
    def has_source(self) -> bool:
        return bool(self.version or self.git or self.rev or self.url or self.path)

    @property
    def mentioned(self) -> set[str]:
        """The names in `depends`, and each that `${name}` stands for in its build."""
        return {*self.depends, *re.findall(r"\$\{([\w-]+)\}", repr(self.for_build))}

    @property
    def for_build(self) -> Self:
        """Without the settings that only the image has."""
        return self


@frozen
class LibraryTable(Built):
    version: Annotated[str, checks.library_version] | None = None
    from_source: bool = False


@frozen
class Nccl(LibraryTable):
    make_flags: Words = ()
    config: Annotated[Settings, checks.single_lines] = Factory(dict)

    @property
    def for_build(self) -> Self:
        return evolve(self, config={})


@frozen
class NcclTests(LibraryTable):
    make_flags: Words = ()


@frozen
class Configured(LibraryTable):
    configure_flags: Words = ()


@frozen
class OpenMpi(Configured):
    mca: Settings = Factory(dict)
    libfabric: bool = True

    @property
    def for_build(self) -> Self:
        return evolve(self, mca={})


@frozen
class Libfabric(Configured):
    providers: tuple[Annotated[str, checks.provider], ...] = ("efa", "tcp", "shm")


@frozen
class Efa:
    installer: Annotated[str, checks.efa_installer]


@frozen
class Native(LibraryTable):
    build_system: (
        Annotated[str, checks.one_of("a build system", "autotools", "cmake", "make")] | None
    ) = None
    script: str | None = None
    license: str | None = None
    flags: Words = ()


@frozen
class Extension(Built):
    version: Annotated[str, checks.package_version] | None = None
    features: Words | None = None
    extras: tuple[PackageName, ...] = ()
    dependencies: tuple[Requirement, ...] | None = None
    build_requires: tuple[Requirement, ...] = ()
    config_settings: dict[str, Words] = Factory(dict)
    imports: tuple[Annotated[str, checks.module_name], ...] | None = None
    cuda: bool = True
    editable: bool = False
