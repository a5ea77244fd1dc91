"""The manifest. Its types say what each key takes, and `Annotated` how a value is checked."""

import re
from collections.abc import Callable, Iterator
from datetime import date
from typing import Annotated

from attrs import Factory, frozen

from nixgen.compat import cuda
from nixgen.errors import Keys
from nixgen.manifest import values


@frozen
class Also:
    """Another way to write a value: one of type `kind` is first passed through `expand`."""

    kind: type
    expand: Callable[..., object]


def _split_archs(text: str) -> list[str]:
    return re.findall(r"[^\s;,]+", text)


def _all_libraries(text: str) -> list[str]:
    return list(cuda.LIBRARIES) if text == "all" else [text]


Address = Annotated[str, values.address]
CondaSpec = Annotated[str, values.conda_spec]
LocalPath = Annotated[str, values.relative_path]
PackageName = Annotated[str, values.package_name]
Requirement = Annotated[str, values.requirement]
Revision = Annotated[str, values.revision]
Variables = dict[Annotated[str, values.variable_name], Annotated[str, Also(int, str)]]
Words = Annotated[tuple[str, ...], Also(str, lambda word: [word])]


@frozen
class Cuda:
    version: Annotated[str, values.cuda_version] | None = None
    archs: Annotated[tuple[Annotated[str, values.arch], ...], Also(str, _split_archs)] = ()
    cudnn: Annotated[str, Also(int, str), values.dotted_version] | None = None
    gcc: Annotated[str, Also(int, str), values.gcc_version] | None = None
    libraries: Annotated[
        tuple[Annotated[str, values.one_of("a CUDA library", *cuda.LIBRARIES)], ...],
        Also(str, _all_libraries),
    ] = ()


@frozen
class System:
    packages: tuple[CondaSpec, ...] = ()
    nixpkgs: tuple[Annotated[str, values.attribute_path], ...] = ()


@frozen
class Index:
    url: Address
    name: PackageName | None = None
    packages: tuple[PackageName, ...] = ()
    flat: bool = False


@frozen
class Extension:
    version: Annotated[str, values.package_version] | None = None
    git: Address | None = None
    rev: Revision | None = None
    url: Address | None = None
    path: LocalPath | None = None
    subdirectory: LocalPath = "."
    patches: tuple[LocalPath, ...] = ()
    pre_build: str = ""
    env: Variables = Factory(dict)
    build_packages: tuple[CondaSpec, ...] = ()
    depends: tuple[CondaSpec, ...] = ()
    features: Words | None = None
    extras: tuple[PackageName, ...] = ()
    dependencies: tuple[Requirement, ...] | None = None
    build_requires: tuple[Requirement, ...] = ()
    config_settings: dict[str, Words] = Factory(dict)
    imports: tuple[Annotated[str, values.module_name], ...] | None = None
    cuda: bool = True


@frozen
class Python:
    version: Annotated[str, values.python_version] | None = None
    packages: tuple[Requirement, ...] = ()
    requirements: tuple[LocalPath, ...] = ()
    project: LocalPath | None = None
    constraints: tuple[Requirement, ...] = ()
    overrides: tuple[Requirement, ...] = ()
    exclude: tuple[PackageName, ...] = ()
    indexes: tuple[Annotated[Index, Also(str, lambda url: {"url": url})], ...] = ()
    extensions: dict[PackageName, Extension] = Factory(dict)


@frozen
class User:
    name: Annotated[str, values.user_name]
    uid: Annotated[int, values.between(1, 60000)] = 1000


@frozen
class ImageFile:
    path: LocalPath | None = None
    text: str | None = None
    link: str | None = None
    url: Address | None = None
    git: Address | None = None
    rev: Revision | None = None
    directory: bool = False
    mode: Annotated[str, values.file_mode] | None = None
    owner: str = "root"
    exclude: tuple[str, ...] = ()


@frozen
class Image:
    tag: Annotated[str, values.image_tag] = "latest"
    builder: Annotated[str, values.one_of("a builder", "auto", "dockerTools", "direct")] = "auto"
    compression: Annotated[str, values.one_of("a compression", "zstd", "gzip")] = "zstd"
    devel: bool = True
    user: Annotated[User, Also(str, lambda name: {"name": name})] | None = None
    workdir: Annotated[str, values.absolute_path] | None = None
    env: Variables = Factory(dict)
    labels: dict[str, str] = Factory(dict)
    expose: tuple[Annotated[int, values.between(1, 65535)], ...] = ()
    entrypoint: tuple[str, ...] = ()
    cmd: tuple[str, ...] | None = None
    files: dict[
        Annotated[str, values.absolute_path],
        Annotated[ImageFile, Also(str, lambda path: {"path": path})],
    ] = Factory(dict)


@frozen
class Nix:
    nixpkgs: str | None = None
    overlays: tuple[LocalPath, ...] = ()


@frozen
class Manifest:
    name: Annotated[str, values.image_name]
    exclude_newer: Annotated[str, Also(date, lambda day: day.isoformat()), values.moment] | None = (
        None
    )
    cuda: Cuda | None = None
    system: System = System()
    python: Python | None = None
    image: Image = Image()
    nix: Nix = Nix()

    @property
    def extensions(self) -> dict[str, Extension]:
        return self.python.extensions if self.python else {}

    def local_paths(self) -> Iterator[tuple[Keys, str]]:
        """The project's files and folders that the build reads, with the keys that name them."""
        for name, extension in self.extensions.items():
            keys = ("python", "extensions", name)
            if extension.path:
                yield (*keys, "path"), extension.path
            for index, patch in enumerate(extension.patches):
                yield (*keys, "patches", index), patch
        for place, file in self.image.files.items():
            if file.path:
                yield ("image", "files", place, "path"), file.path
        for index, overlay in enumerate(self.nix.overlays):
            yield ("nix", "overlays", index), overlay
