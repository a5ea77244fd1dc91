"""How the generated overlays name things in the package set."""

from nixgen.lock.model import Source
from nixgen.manifest.local.named import NamedPath
from nixgen.manifest.local.patterns import as_line
from nixgen.manifest.model import LIBRARY_TABLES
from nixgen.nix.expression import Code, attribute, to_nix

_PREFIXES = {
    "c-compiler": "cCompiler",
    "cuda-runtime": "cudaRuntime",
    "python": "interpreter",
    "wheel-libraries": "wheelLibraries",
}


def library_attribute(name: str) -> str:
    """With a mark for `[native]`, whose names could be those of anything in the package set."""
    return attribute(name if name in LIBRARY_TABLES else f"native-{name}")


def library(name: str) -> Code:
    return Code(f"final.{library_attribute(name)}")


def prefix(name: str) -> Code:
    if name.startswith("native."):
        return library(name.removeprefix("native."))
    return Code(f"final.{attribute(_PREFIXES.get(name, name))}")


def python_package(name: str) -> Code:
    return Code(f"final.pythonPackages.{attribute(name)}")


def local(named: NamedPath) -> Code:
    exclude = list(map(as_line, named.patterns))
    argument = {"path": named.path, "exclude": exclude} if exclude else named.path
    return Code(f"final.localSource {to_nix(argument, 3)}")


def fetched(source: Source, depth: int) -> Code:
    commit = {"commit": source.commit} if source.commit else {}
    pin = {"url": source.url, **commit, "sha256": source.sha256}
    return Code(f"final.{'fetchGit' if commit else 'fetchFile'} {to_nix(pin, depth)}")
