"""The lock: every fetched input by hash, and every decision that was made about them."""

from collections.abc import Iterable, Iterator, Mapping

from attrs import Factory, frozen

from nixgen.manifest.model import Manifest
from nixgen.recipes.base import Build
from nixgen.recipes.libraries.base import LibraryPlan
from nixgen.stack import cuda

FORMAT_VERSION = 1


@frozen(kw_only=True)
class Source:
    """A file or, with `commit`, a git tree. Then `sha256` is that of the tree's Nix archive."""

    url: str
    rev: str | None = None
    commit: str | None = None
    sha256: str
    size: int | None = None


@frozen(kw_only=True)
class CondaPackage:
    name: str
    version: str
    url: str
    sha256: str
    size: int = 0
    license: str | None = None
    depends: tuple[str, ...] = ()

    @property
    def key(self) -> str:
        return self.url.rpartition("/")[2].removesuffix(".conda").removesuffix(".tar.bz2")


@frozen(kw_only=True)
class Declared:
    """What an extension's source says of itself."""

    requires: tuple[str, ...] = ()
    build_system: tuple[str, ...] = ()
    kernels: bool = False


@frozen(kw_only=True)
class PythonPackage:
    """Has a `wheel`, or a `source` to build; an extension from a local path has neither."""

    name: str
    version: str
    license: str | None = None
    depends: tuple[str, ...] = ()
    wheel: Source | None = None
    source: Source | None = None
    subdirectory: str | None = None
    build_requires: tuple[str, ...] = ()
    """Pins, each in `build_packages` unless `packages` has that very version."""
    declared: Declared | None = None
    build: Build | None = None

    @property
    def pin(self) -> str:
        return f"{self.name}=={self.version}"


@frozen(kw_only=True)
class PythonLock:
    version: str
    packages: dict[str, PythonPackage]
    build_packages: dict[str, PythonPackage] = Factory(dict)

    def build_environment(self, package: PythonPackage) -> list[PythonPackage]:
        return [
            self.build_packages.get(pin) or self.packages[pin.partition("==")[0]]
            for pin in package.build_requires
        ]

    @property
    def extensions(self) -> dict[str, Build]:
        return {name: package.build for name, package in self.packages.items() if package.build}

    def __iter__(self) -> Iterator[PythonPackage]:
        yield from self.packages.values()
        yield from self.build_packages.values()


@frozen(kw_only=True)
class Library:
    """Has a `source`, or is the conda package `conda`; one from a local path has neither."""

    name: str
    version: str
    license: str | None = None
    source: Source | None = None
    subdirectory: str | None = None
    conda: str | None = None
    """A match spec."""
    asked: str
    """A hash of all that decided this entry."""
    build: LibraryPlan

    @property
    def prefix(self) -> str:
        """With a dot, which the name of no Python package has."""
        return f"native.{self.name}"


@frozen(kw_only=True)
class Bootstrap:
    seed: Source
    unpacker: tuple[Source, ...]
    glibc: CondaPackage
    python: tuple[Source, ...]


@frozen(kw_only=True)
class Nixpkgs:
    """A flake reference, and the node that Nix writes for it in flake.lock."""

    ref: str
    original: dict[str, object]
    locked: dict[str, object]


@frozen(kw_only=True)
class Layer:
    name: str
    prefixes: tuple[str, ...] = ()
    python: tuple[str, ...] = ()


@frozen(kw_only=True)
class ImageLock:
    builder: str
    layers: tuple[Layer, ...] = ()
    files: dict[str, Source] = Factory(dict)


@frozen(kw_only=True)
class Fingerprints:
    """Hashes of what was asked for: all of it, and the part that decides the packages."""

    manifest: str
    packages: str


@frozen(kw_only=True)
class Packages:
    exclude_newer: str | None = None
    cuda: str | None = None
    torch_cuda: str | None = None
    prefixes: dict[str, tuple[str, ...]]
    """The conda packages of each store path, as keys of `conda`."""
    conda: dict[str, CondaPackage]
    cuda_archives: dict[str, tuple[Source, ...]] = Factory(dict)
    """What the prefixes `cuda` and `cuda-runtime` hold besides."""
    libraries: dict[str, Library] = Factory(dict)
    """Each after those that it links to."""
    python: PythonLock | None = None

    def conda_version(self, prefix: str, name: str, default: str = "") -> str:
        packages = (self.conda[key] for key in self.prefixes[prefix])
        return next((package.version for package in packages if package.name == name), default)

    def rests_on_cuda_runtime(self, prefix: str) -> bool:
        """Whether `prefix` needs CUDA 11's libraries, and has no copy of its own."""
        packages = [self.conda[key] for key in self.prefixes[prefix]]
        needed = {name for package in packages for name in package.depends}
        return cuda.ALL_LIBRARIES in needed - {package.name for package in packages}


@frozen(kw_only=True)
class Lock(Packages):
    version: int
    fingerprints: Fingerprints
    nixpkgs: Nixpkgs | None = None
    image: ImageLock
    bootstrap: Bootstrap

    def sources(self) -> Iterator[Source]:
        """All that Nix fetches. The seed is in the project instead."""
        conda = [self.bootstrap.glibc, *self.conda.values()]
        yield from (Source(url=package.url, sha256=package.sha256) for package in conda)
        yield from (*self.bootstrap.unpacker, *self.bootstrap.python, *self.image.files.values())
        yield from (source for files in self.cuda_archives.values() for source in files)
        yield from filter(None, (library.source for library in self.libraries.values()))
        yield from filter(None, (package.wheel or package.source for package in self.python or ()))


def closure(roots: Iterable[str], packages: Mapping[str, CondaPackage | PythonPackage]) -> set[str]:
    """The names in `roots` and all that they depend on, as far as `packages` has them."""
    found: set[str] = set()
    waiting = list(roots)
    while waiting:
        name = waiting.pop()
        if name in packages and name not in found:
            found.add(name)
            waiting += packages[name].depends
    return found


def image_prefixes(manifest: Manifest, packages: Packages) -> list[str]:
    """The conda prefixes that the image holds."""
    left_out = {"git", *(["c-compiler"] if manifest.image.devel else ["cuda", "toolchain"])}
    return [p for p in packages.prefixes if p not in left_out and not p.startswith("build-")]
