"""How the generated overlays name things in the package set."""

import re

from nixgen.lock.model import Lock, Source
from nixgen.lock.roles import PrefixId, Role
from nixgen.manifest.local.named import NamedPath
from nixgen.manifest.local.patterns import as_line
from nixgen.manifest.model import LIBRARY_TABLES
from nixgen.nix.expression import Code, attribute, to_nix


def camel_case(name: str) -> str:
    return re.sub("[-_](.)", lambda found: found[1].upper(), name)


def library_attribute(name: str) -> str:
    """A `[native]` table gets `native-`, as its name could be any other in the package set."""
    return attribute(name if name in LIBRARY_TABLES else f"native-{name}")


def library(name: str) -> Code:
    return Code(f"final.{library_attribute(name)}")


def prefix_attribute(identity: PrefixId) -> str:
    if identity.owner is None:
        return camel_case(identity.role)
    is_library = identity.role is Role.LIBRARY
    return library_attribute(identity.owner.name) if is_library else attribute(identity.name)


def prefix(identity: PrefixId | Role) -> Code:
    identity = PrefixId(identity) if isinstance(identity, Role) else identity
    return Code(f"final.{prefix_attribute(identity)}")


def locked_prefix(identity: PrefixId) -> str:
    """Its entry in the lock."""
    return f"final.lock.prefixes.{attribute(identity.name)}"


def fixed_links(lock: Lock) -> dict[str, Code]:
    """The paths in the image that link to a component's store path."""
    links = {}
    if toolkit := lock.prefix(Role.CUDA):
        links["/usr/local/cuda"] = prefix(Role.CUDA if toolkit.in_image else Role.CUDA_RUNTIME)
    setups = lock.image.setup.items()
    return links | {setup.linked_at: library(name) for name, setup in setups if setup.linked_at}


def python_package(name: str) -> Code:
    return Code(f"final.pythonPackages.{attribute(name)}")


def conda_package(name: str) -> Code:
    return Code(f"final.condaPackages.{attribute(name)}")


def local(named: NamedPath) -> Code:
    exclude = list(map(as_line, named.patterns))
    argument = {"path": named.path, "exclude": exclude} if exclude else named.path
    return Code(f"final.localSource {to_nix(argument, 3)}")


def fetched(source: Source, depth: int) -> Code:
    commit = {"commit": source.commit} if source.commit else {}
    pin = {"url": source.url, **commit, "sha256": source.sha256}
    return Code(f"final.{'fetchGit' if commit else 'fetchFile'} {to_nix(pin, depth)}")
