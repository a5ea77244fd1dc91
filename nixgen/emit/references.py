"""How the generated overlays name things in the package set."""

from nixgen.lock.model import Source
from nixgen.nix.expression import Code, attribute, to_nix

_PREFIXES = {
    "c-compiler": "cCompiler",
    "cuda-runtime": "cudaRuntime",
    "python": "interpreter",
    "wheel-libraries": "wheelLibraries",
}


def prefix(name: str) -> Code:
    return Code(f"final.{attribute(_PREFIXES.get(name, name))}")


def python_package(name: str) -> Code:
    return Code(f"final.pythonPackages.{attribute(name)}")


def local(path: str) -> Code:
    return Code(f"final.localSource {to_nix(path)}")


def fetched(source: Source, depth: int) -> Code:
    commit = {"commit": source.commit} if source.commit else {}
    pin = {"url": source.url, **commit, "sha256": source.sha256}
    return Code(f"final.{'fetchGit' if commit else 'fetchFile'} {to_nix(pin, depth)}")
