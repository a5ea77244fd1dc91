"""What all recipes share, and the default recipe, which builds any package or torch extension."""

import importlib
import pkgutil
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, ClassVar

from attrs import Factory, evolve, frozen

from nixgen.recipes.tables import BackendSettings
from nixgen.stack import Conflict
from nixgen.stack.archs import Arch
from nixgen.stack.cuda import FIRST_ON_CONDA_FORGE, Release
from nixgen.stack.platforms import Platform
from nixgen.stack.torch import Torch, minor_conflict

# A file that includes torch's headers takes up to this much to compile.
_GIB_PER_TORCH_JOB = 4


@frozen(kw_only=True)
class Plan:
    """How something is built, and what must be true of the result."""

    archs: tuple[str, ...] | None = None
    """None builds without the toolkit."""
    env: dict[str, str] = Factory(dict)
    patches: tuple[str, ...] = ()
    pre_build: str = ""
    links: tuple[str, ...] = ()
    """The libraries with tables of their own that it is built against."""
    depends: tuple[str, ...] = ()
    build_packages: tuple[str, ...] = ()
    gib_per_job: int = 1
    kernels: bool = False
    files: tuple[str, ...] = ()
    """Globs that must match, in site-packages or in a library's prefix."""


@frozen(kw_only=True)
class Build(Plan):
    """The plan for a Python package."""

    config_settings: BackendSettings = Factory(dict)
    imports: tuple[str, ...] | None = None
    """None stands for every compiled module."""
    loads: dict[str, str] = Factory(dict)
    """Python code that must run, by what it loads, for modules that a plain import cannot load."""


@frozen(kw_only=True)
class Tree:
    """An unpacked source, and the stack that it is to be built for."""

    name: str
    version: str
    folder: Path
    commit: str | None
    platform: Platform
    toolkit: Release | None
    archs: Sequence[Arch]
    libraries: Mapping[str, str]
    """The version of each library in the image that it may be built against."""
    is_toolkit_from_wheels: bool = False

    def read(self, name: str) -> str:
        file = self.folder / name
        return file.read_text("utf-8", "replace") if file.is_file() else ""

    @property
    def nvml_headers(self) -> tuple[str, ...]:
        """The build packages for nvml.h. A toolkit from wheels or of CUDA 11 has it already."""
        is_apart = self.toolkit and self.toolkit >= FIRST_ON_CONDA_FORGE
        return ("cuda-nvml-dev",) if is_apart and not self.is_toolkit_from_wheels else ()

    def __str__(self) -> str:
        return f"{self.name} {self.version}"


@frozen(kw_only=True)
class Subject(Tree):
    """The source tree of a Python package, with what its table asks for."""

    features: tuple[str, ...] | None
    env: dict[str, str]
    has_kernels: bool
    torch: Torch | None
    """None if the package does not build against it."""
    python_packages: Mapping[str, str]
    """The version of each in the image."""
    toolkit_libraries: Sequence[str] = ()
    """Those that `cuda.libraries` puts in the image."""


class UnfitError(Exception):
    """The package cannot be built as asked. `key` is the one to blame in its table."""

    def __init__(self, conflict: Conflict, key: str | None = None) -> None:
        super().__init__(conflict.cause)
        self.conflict = conflict
        self.key = key


class Recipe:
    name: ClassVar[str | None] = None
    upstream: ClassVar[str | None] = None
    """The repository that `rev` alone refers to."""
    not_on_pypi: ClassVar[str | None] = None
    """Why the package of this name on PyPI must not be taken."""
    has_features: ClassVar[bool] = False
    needs_toolkit: ClassVar[bool] = False
    """Whether its kernels are compiled unless the project names a wheel of it."""
    part_of: ClassVar[str | None] = None
    """The package, published as wheels, whose table with a `version` compiles this one."""
    probe_env: ClassVar[dict[str, str]] = {}
    """Variables under which setup.py can tell its requirements without building anything."""
    prebuilt_imports: ClassVar[tuple[str, ...] | None] = None
    """The modules that a prebuilt file must import. None stands for every compiled one."""

    def cpu_minutes(self, archs: int) -> float | None:
        """Roughly how long its compile takes for that many GPU architectures, if that is known."""
        return None

    def tag_of(self, version: str) -> str | None:
        """The tag in `upstream`, for a package whose index has no sdist."""
        return None

    def hidden_requires(self, version: str) -> tuple[str, ...]:
        """What it imports at run time without declaring it."""
        return ()

    def build_requires(self, declared: Sequence[str], features: Sequence[str]) -> list[str]:
        """The Python packages that the build really needs."""
        return list(declared)

    def plan(self, subject: Subject) -> Build:
        script = subject.read("setup.py")
        # Many packages download a wheel from GitHub unless a variable of this form forbids it.
        switches = re.findall(r"""["'](\w+_FORCE_BUILD)["']""", script)
        # The source has its submodules already, so git may fail, but it must be there.
        starts_git = re.search(r"""["']git["'],\s*["']submodule["']""", script)
        return Build(
            archs=tuple(map(str, subject.archs)) if subject.toolkit else None,
            env=dict.fromkeys(sorted(switches), "TRUE"),
            build_packages=("git",) if starts_git else (),
            gib_per_job=_GIB_PER_TORCH_JOB if subject.torch else 1,
            kernels=subject.has_kernels,
        )


@cache
def recipes_in(package: str, kind: type) -> dict[str, Any]:
    """The subclasses of `kind` that the modules of `package` define, by name."""
    for module in pkgutil.iter_modules(importlib.import_module(package).__path__):
        importlib.import_module(f"{package}.{module.name}")
    classes: list[Any] = kind.__subclasses__()
    for found in classes:
        classes += found.__subclasses__()
    return dict(sorted((found.name, found) for found in classes if vars(found).get("name")))


def chosen_features(
    subject: Subject, offered: Iterable[str], default: Sequence[str], not_in_all: Sequence[str] = ()
) -> list[str]:
    offered = sorted(offered)
    asked = default if subject.features is None else subject.features
    if unknown := [name for name in asked if name not in (*offered, "all")]:
        cause = f"{subject} has no feature {', '.join(unknown)}"
        raise UnfitError(Conflict(cause, f"It offers: {', '.join(offered)}."), "features")
    return [
        name for name in offered if name in asked or ("all" in asked and name not in not_in_all)
    ]


def for_archs(
    build: Build, subject: Subject, supported: Callable[[Arch], bool], which: str
) -> Build:
    """`build` for those of the asked archs that the package supports, which `which` describes."""
    kept = [arch for arch in subject.archs if supported(arch)]
    if subject.archs and not kept:
        asked = ", ".join(map(str, subject.archs))
        raise UnfitError(
            Conflict(
                f"{subject} has kernels for {which}, but cuda.archs is {asked}",
                "Add one of its archs to cuda.archs, or choose another version.",
            )
        )
    return evolve(build, archs=None if build.archs is None else tuple(map(str, kept)))


def require_torchs_cuda(subject: Subject) -> None:
    """For a package that accepts no toolkit but the very one that torch was built with."""
    if subject.toolkit and subject.torch and subject.torch.cuda not in (None, subject.toolkit):
        raise UnfitError(minor_conflict(str(subject), subject.toolkit, subject.torch))
