"""What the commands do with a locked project through Nix."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from urllib.parse import quote

from attrs import frozen
from packaging.utils import canonicalize_name

from nixgen.errors import Line, NixgenError, refusal
from nixgen.flake import write
from nixgen.flake.staging import StagedFlake
from nixgen.host.files import cache_folder
from nixgen.lock.model import Library, Lock, PythonPackage
from nixgen.manifest.local.files import LocalFiles
from nixgen.manifest.project import Project, load_project
from nixgen.nix import Nix
from nixgen.nix import build as nix_build
from nixgen.nix.derivations import Derivation, read_derivation
from nixgen.nix.evaluations import Evaluations
from nixgen.nix.jobs import within_memory
from nixgen.nix.sandbox import sandboxed_if_possible
from nixgen.oci.places import Layout
from nixgen.values.checks import suggestion
from nixgen.workflows import fetch
from nixgen.workflows import lock as locking

IMAGE_TARGETS = ("default", "stream")


@frozen(slots=False)
class Flake:
    project: Project
    lock: Lock
    staged: StagedFlake
    arguments: Sequence[str]
    """The user's own for Nix, but for `store`."""
    store: str | None

    @property
    def reference(self) -> str:
        return f"path:{quote(str(self.staged.folder))}"

    def target(self, written: str, among: Sequence[str] = ()) -> str:
        name = canonicalize_name(written.removeprefix(".#"))
        known = among or ["default", "env", *self._components(), *self._compiled()]
        if name not in known:
            raise refusal(Line(written), "there is no such target", suggestion(name, known))
        return name

    def build(self, target: str, link: Path | None = None) -> Path | None:
        root = self.project.root
        is_writable = os.access(root, os.W_OK)
        link = link or (root / "result" if is_writable else nix_build.root_for(root))
        nix = self._ready_for(target)
        built = nix_build.build(nix, self._installable(target), link, self.arguments)
        if built is None:
            return None
        self._evaluations.remember(target, built.derivation)
        return nix.on_host(built.output)

    def image(self, link: Path | None = None) -> Layout:
        output = self.build("default", link)
        if output is None:
            raise NixgenError("with these arguments, Nix built nothing")
        return Layout(output, self.project.manifest.platform)

    def _ready_for(self, target: str) -> Nix:
        """The builder, with all in its store that only the user can fetch."""
        nix = self.builder()
        if sources := fetch.users_sources(nix, self.project, self.lock):
            fetch.fetch_as_user(nix, self.pending(target), sources, self.project.logins)
        return nix

    def pending(self, target: str) -> list[Derivation]:
        paths = nix_build.pending(self.nix, self._installable(target), self.arguments)
        return [read_derivation(self.nix, path) for path in paths]

    def pending_work(self, target: str) -> list[str]:
        pending = self.pending(target)
        names = [derivation.name for derivation in pending]
        compiles = [p for p in self._compiled().values() if _store_name(p) in names]
        lines = [f"Would compile {p.name} {p.version}{_for_archs(p)}" for p in compiles]
        files = sum(derivation.is_fetch for derivation in pending)
        if others := len(pending) - len(compiles) - files:
            lines.append(f"Would download {files} files and run {others} other steps")
        return lines or ["Nothing to do"]

    def log(self, target: str) -> str:
        result = self.nix.capture("log", self._installable(target))
        if result.returncode:
            raise NixgenError(
                f"Nix has no log of {target} as it is now:\n{result.stderr.strip()}",
                f"Run `nixgen build {target}`.",
            )
        return result.stdout

    def enter_build(self, name: str, command: Sequence[str]) -> int:
        if not self._compiled():
            raise refusal(Line(name), "this project compiles nothing", "See [python.extensions].")
        shell = self._kept(f"{self.target(name, list(self._compiled()))}.shell")
        entering = [f"{shell}/bin/nixgen-shell", str(cache_folder("builds")), *command]
        return self.nix.run_from_store(entering)

    def activation(self) -> str:
        """The store path whose `nixgen-run` enters the environment."""
        if not (self.project.root / "nix/overlays/host.nix").exists():
            raise NixgenError(
                "nix/ was written by a nixgen that could not run on the host",
                "Remove nix/builders and run `nixgen lock`. The pins stay, and the digest changes.",
            )
        return self._kept("devShells.x86_64-linux.default.activation")

    def _kept(self, target: str) -> str:
        """Builds `target`, says nothing if that is done, and keeps it from Nix's collector."""
        nix = self._ready_for(target) if self.pending(target) else self.nix
        root = nix_build.root_for(self.project.root / target)
        built = nix_build.realise(nix, self._installable(target), root, self.arguments)
        assert built is not None
        self._evaluations.remember(target, built.derivation)
        return built.output

    def _installable(self, target: str) -> str:
        return self._evaluations.installable(target) or f"{self.reference}#{target}"

    @cached_property
    def _evaluations(self) -> Evaluations:
        # The user's arguments may change what the flake evaluates to.
        stamp = None if self.arguments else self.staged.stamp
        return Evaluations(self.nix, self.project.root, stamp)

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

    @cached_property
    def nix(self) -> Nix:
        return nix_build.configured_nix(self.store, uses_nixpkgs=self.lock.nixpkgs is not None)

    def builder(self) -> Nix:
        builds = [built.build for built in self._compiled().values() if built.build]
        nix = within_memory(self.nix, [build.gib_per_job for build in builds])
        return sandboxed_if_possible(nix, self.project.root / write.SEED, self.arguments)


@contextmanager
def locked_flake(
    folder: Path, arguments: Sequence[str] = (), *, with_image: bool = True
) -> Iterator[Flake]:
    """Without `with_image`, the files of `[image.files]` are not even looked at."""
    project = load_project(folder)
    lock = locking.current_lock(project, require_flake=True)
    files = LocalFiles.for_image(project) if with_image else LocalFiles.for_host(project)
    files.check_names()
    with ExitStack() as cleanup:
        staged = StagedFlake(files, lock, cleanup)
        yield Flake(project, lock, staged, *nix_build.split_store(arguments))


def _store_name(package: Library | PythonPackage) -> str:
    return re.sub(r"[^\w+.-]+", "-", f"{package.name}-{package.version}")


def _for_archs(package: Library | PythonPackage) -> str:
    return f" for {', '.join(package.build.archs)}" if package.build and package.build.archs else ""
