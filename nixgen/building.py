"""What the commands do with a locked project through Nix."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from attrs import frozen
from packaging.utils import canonicalize_name

from nixgen import emit, locking, visibility
from nixgen.errors import Line, NixgenError, refusal
from nixgen.files import cache_folder
from nixgen.lock.model import Library, Lock, PythonPackage
from nixgen.manifest.values import suggestion
from nixgen.nix import Nix
from nixgen.nix import build as nix_build
from nixgen.nix.jobs import within_memory
from nixgen.nix.sandbox import sandboxed_if_possible
from nixgen.project import Project, load_project


@frozen
class Flake:
    project: Project
    lock: Lock
    reference: str
    arguments: Sequence[str]
    """The user's own for Nix."""

    def target(self, written: str, among: Sequence[str] = ()) -> str:
        name = canonicalize_name(written.removeprefix(".#"))
        known = among or ["default", "env", *self._components(), *self._compiled()]
        if name not in known:
            raise refusal(Line(written), "there is no such target", suggestion(name, known))
        return name

    def build(self, target: str) -> Path | None:
        visibility.warn_of_untracked(self.project)
        link = self.project.root / "result"
        return nix_build.build(self._builder(), f"{self.reference}#{target}", link, self.arguments)

    def pending_work(self, target: str) -> list[str]:
        pending = nix_build.pending(self._nix(), f"{self.reference}#{target}", self.arguments)
        compiles = [p for p in self._compiled().values() if _store_name(p) in pending]
        lines = [f"Would compile {p.name} {p.version}{_for_archs(p)}" for p in compiles]
        files = sum(bool(re.search(r"\.(conda|whl|zip|tar\.\w+)$|^git-", name)) for name in pending)
        if others := len(pending) - len(compiles) - files:
            lines.append(f"Would download {files} files and run {others} other steps")
        return lines or ["Nothing to do"]

    def log(self, target: str) -> str:
        result = self._nix().capture("log", f"{self.reference}#{target}")
        if result.returncode:
            raise NixgenError(
                f"Nix has no log of {target} as it is now:\n{result.stderr.strip()}",
                f"Run `nixgen build {target}`.",
            )
        return result.stdout

    def enter_build(self, name: str, command: Sequence[str]) -> int:
        if not self._compiled():
            raise refusal(Line(name), "this project compiles nothing", "See [python.extensions].")
        shell = f"{self.reference}#{self.target(name, list(self._compiled()))}.shell"
        # Through Nix, which mounts a relocated store at /nix for what it runs.
        return self._builder().run(
            "shell", shell, "--command", "nixgen-shell", str(cache_folder("builds")), *command
        )

    def _components(self) -> list[str]:
        lock = self.lock
        present = {
            "cuda": lock.cuda,
            "python": lock.python,
            "stream": lock.image.builder != "direct",
        }
        from_conda = (name for name, library in lock.libraries.items() if library.conda)
        return [*(name for name, exists in present.items() if exists), *from_conda]

    def _compiled(self) -> dict[str, Library | PythonPackage]:
        packages = self.lock.python.packages if self.lock.python else {}
        libraries = self.lock.libraries
        return {
            **{name: package for name, package in packages.items() if package.wheel is None},
            **{name: library for name, library in libraries.items() if not library.conda},
        }

    def _nix(self) -> Nix:
        return nix_build.configured_nix(self.arguments, uses_nixpkgs=self.lock.nixpkgs is not None)

    def _builder(self) -> Nix:
        builds = [built.build for built in self._compiled().values() if built.build]
        nix = within_memory(self._nix(), [build.gib_per_job for build in builds])
        return sandboxed_if_possible(nix, self.project.root / emit.SEED, self.arguments)


@contextmanager
def locked_flake(folder: Path, arguments: Sequence[str] = ()) -> Iterator[Flake]:
    project = load_project(folder)
    lock = locking.current_lock(project, require_flake=True)
    with visibility.staged_flake(project, lock) as reference:
        yield Flake(project, lock, reference, arguments)


def _store_name(package: Library | PythonPackage) -> str:
    return re.sub(r"[^\w+.-]+", "-", f"{package.name}-{package.version}")


def _for_archs(package: Library | PythonPackage) -> str:
    return f" for {', '.join(package.build.archs)}" if package.build and package.build.archs else ""
