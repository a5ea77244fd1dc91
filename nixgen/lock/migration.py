"""Reads a lock of format 1 into today's model, in memory. No other module knows that format."""

import shlex
from typing import Any

from attrs import Factory, evolve, frozen

from nixgen.lock.model import (
    Bootstrap,
    CondaPackage,
    ImageLock,
    Library,
    LibrarySetup,
    Lock,
    Nixpkgs,
    Prefix,
    PythonLock,
    Source,
    by_precedence,
)
from nixgen.lock.roles import PrefixId, Role, library_owner, python_owner
from nixgen.lock.stored import converter
from nixgen.recipes.tables import BackendSettings
from nixgen.stack.nccl import wheels_among
from nixgen.stack.platforms import DEFAULT_PLATFORM

# Every such lock has the same seed, whose hash was in the builders.
_UNPACKED_SEED = "494cdad037cf7d0a75ee816fc060b92663de1309602aff43c2f9ce55dade4c40"


@frozen(kw_only=True)
class _Image:
    builder: str
    files: dict[str, Source] = Factory(dict)


@frozen(kw_only=True)
class _Format1:
    exclude_newer: str | None = None
    cuda: str | None = None
    torch_cuda: str | None = None
    prefixes: dict[str, tuple[str, ...]]
    conda: dict[str, CondaPackage]
    cuda_archives: dict[str, tuple[Source, ...]] = Factory(dict)
    libraries: dict[str, Library] = Factory(dict)
    python: PythonLock | None = None
    nixpkgs: Nixpkgs | None = None
    image: _Image
    bootstrap: Bootstrap
    fingerprints: dict[str, str]
    """Unused, but it ends the file, and so shows that the file is whole."""


def from_format_1(document: dict[str, Any]) -> Lock:
    """Has every pin, but not what only a new flake would need: bases, layers and most setup.

    The project's own nix/ has those. A new flake is rendered only after resolving again.
    """
    if isinstance(bootstrap := document.get("bootstrap"), dict):
        bootstrap["unpacked-seed"] = _UNPACKED_SEED
    old = converter().structure(document, _Format1)
    for build in old.python.extensions.values() if old.python else ():
        _restore_strings(build.config_settings)
    prefixes = []
    for name, keys in old.prefixes.items():
        identity, packages = _prefix_named(name), tuple(old.conda[key] for key in keys)
        prefix = Prefix(role=identity.role, owner=identity.owner, packages=packages)
        prefixes.append(evolve(prefix, archives=old.cuda_archives.get(name, ())))
    wheels = tuple(wheels_among(old.python.packages if old.python else ()))
    setup = {"nccl": LibrarySetup(replaced_wheels=wheels)} if "nccl" in old.libraries else {}
    return Lock(
        inputs=None,
        platform=DEFAULT_PLATFORM,
        exclude_newer=old.exclude_newer,
        cuda=old.cuda,
        torch_cuda=old.torch_cuda,
        prefixes=tuple(prefixes),
        libraries={name: old.libraries[name] for name in by_precedence(old.libraries)},
        python=old.python,
        nixpkgs=old.nixpkgs,
        image=ImageLock(builder=old.image.builder, files=old.image.files, setup=setup),
        bootstrap=old.bootstrap,
    )


def _restore_strings(settings: BackendSettings) -> None:
    """Format 1 made a list of every value. The build got a list of one as a string."""
    for key, words in settings.items():
        if len(words) == 1 and (key != "--global-option" or shlex.quote(words[0]) != words[0]):
            settings[key] = words[0]


def _prefix_named(name: str) -> PrefixId:
    """Format 1 had the role and the owner in the name: `build-saxpy`, `depends-native.openmpi`."""
    role = next((role for role in (Role.BUILD, Role.DEPENDS) if name.startswith(f"{role}-")), None)
    owner = name.removeprefix(f"{role}-")
    if owner.startswith("native."):
        return PrefixId(role or Role.LIBRARY, library_owner(owner.removeprefix("native.")))
    if role:
        return PrefixId(role, python_owner(owner))
    return PrefixId({"python": Role.INTERPRETER, **{str(role): role for role in Role}}[name])
