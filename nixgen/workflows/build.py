"""What the commands do with a locked project through Nix."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import quote

from attrs import frozen
from packaging.utils import canonicalize_name

from nixgen.errors import Line, NixgenError, refusal
from nixgen.flake import write
from nixgen.flake.staging import StagedFlake
from nixgen.host.files import cache_folder
from nixgen.lock.model import Library, Lock, PythonPackage, Source
from nixgen.manifest.local.files import LocalFiles
from nixgen.manifest.project import Project, load_project
from nixgen.nix import Nix, jobs
from nixgen.nix import build as nix_build
from nixgen.nix.derivations import Derivation, read_derivation, store_name
from nixgen.nix.evaluations import Evaluations
from nixgen.nix.failures import explain_failures, with_explanation
from nixgen.nix.sandbox import sandboxed_if_possible
from nixgen.oci.images import Layout
from nixgen.values.checks import suggestion
from nixgen.workflows import fetch
from nixgen.workflows.lock import current_lock

IMAGE_TARGETS = ("default", "stream")


@frozen(slots=False)
class Flake:
    project: Project
    lock: Lock
    staged: StagedFlake
    arguments: Sequence[str]
    """The user's arguments for Nix, except the store."""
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
        # Asking Nix what is pending takes time, and only compiles and the user's fetches need it.
        needs_plan = self._compiled() or self._users_sources
        is_planned = needs_plan and not nix_build.builds_nothing(self.arguments)
        pending = self.pending(target) if is_planned else []
        built = self._run(nix_build.build, self.builder(), target, link, pending)
        return self.nix.on_host(built.output) if built else None

    def image(self, link: Path | None = None) -> Layout:
        output = self.build("default", link)
        if output is None:
            raise NixgenError("with these arguments, Nix built nothing")
        return Layout(output, self.project.manifest.platform)

    def _run(
        self,
        build: Callable[..., nix_build.Built | None],
        nix: Nix,
        target: str,
        link: Path,
        pending: Sequence[Derivation],
    ) -> nix_build.Built | None:
        """Calls `build` with the compiles in `pending` sized, and explains those that fail."""
        if self._users_sources:
            fetch.fetch_as_user(nix, pending, self._users_sources, self.project.logins)
        if len(final := jobs.final_derivations(pending)) == 1:
            # So that Nix does not evaluate the flake a second time.
            self._evaluations.remember(target, final[0])
        stages = jobs.plan_stages(pending, self._gib_per_job(), self._limits) if pending else []
        try:
            built = build(nix, self._installable(target), link, self.arguments, stages)
        except nix_build.BuildFailedError:
            if explanation := self._explain_failures(target):
                raise NixgenError(explanation) from None
            raise
        if built:
            self._evaluations.remember(target, built.derivation)
        return built

    def _explain_failures(self, target: str) -> str:
        # If the flake does not evaluate, Nix has already said why.
        with suppress(NixgenError):
            return "\n".join(explain_failures(self.nix, self.pending(target), self._compiled()))
        return ""

    def pending(self, target: str) -> list[Derivation]:
        paths = nix_build.pending(self.nix, self._installable(target), self.arguments)
        return [read_derivation(self.nix, path) for path in paths]

    def pending_work(self, target: str) -> list[str]:
        pending = self.pending(target)
        names = [derivation.name for derivation in pending]
        compiles = [p for p in self._compiled().values() if store_name(p.name, p.version) in names]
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
        return with_explanation(result.stdout)

    def enter_build(self, name: str, command: Sequence[str]) -> int:
        if not self._compiled():
            raise refusal(Line(name), "this project compiles nothing", "See [python.extensions].")
        name = self.target(name, list(self._compiled()))
        shell = self._build_and_keep(f"{name}.shell")
        plan = self._compiled()[name].build
        gib_per_job = plan.gib_per_job if plan else jobs.DEFAULT_GIB_PER_JOB
        # Unlike a build in Nix, this one always runs on this machine.
        limits = jobs.limits_here({"cores": self._limits.cores}, ())
        os.environ["NIX_BUILD_CORES"] = str(jobs.cores_for(gib_per_job, limits))
        entering = [f"{shell}/bin/nixgen-shell", str(cache_folder("builds")), *command]
        return self.nix.run_from_store(entering)

    def activation(self) -> str:
        """The store path whose `nixgen-run` enters the environment."""
        system = self.project.manifest.platform.system
        return self._build_and_keep(f"devShells.{system}.default.activation")

    def _build_and_keep(self, target: str) -> str:
        """Builds `target`, silently if it is up to date, and keeps it from garbage collection."""
        pending = self.pending(target)
        nix = self.builder() if pending else self.nix
        root = nix_build.root_for(self.project.root / target)
        built = self._run(nix_build.realise, nix, target, root, pending)
        assert built is not None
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
        packages = self.lock.python_packages
        libraries = self.lock.libraries
        return {
            **{name: package for name, package in packages.items() if package.wheel is None},
            **{name: library for name, library in libraries.items() if not library.conda},
        }

    @cached_property
    def nix(self) -> Nix:
        return nix_build.configured_nix(self.store, uses_nixpkgs=self.lock.nixpkgs is not None)

    def _gib_per_job(self) -> dict[str, float]:
        compiled = self._compiled().values()
        return {
            store_name(one.name, one.version): one.build.gib_per_job
            for one in compiled
            if one.build
        }

    @cached_property
    def _users_sources(self) -> dict[str, Source]:
        return fetch.users_sources(self.nix, self.project, self.lock)

    @cached_property
    def _settings(self) -> dict[str, Any]:
        return self.nix.settings()

    @cached_property
    def _limits(self) -> jobs.Limits:
        return jobs.limits_here(self._settings, self.arguments)

    def builder(self) -> Nix:
        """Nix with the options for building: in parallel, and in a sandbox if that works."""
        nix = self.nix.with_options(*jobs.parallel_options(self._settings))
        return sandboxed_if_possible(nix, self.project.root / write.SEED, self.arguments)


@contextmanager
def locked_flake(
    folder: Path, arguments: Sequence[str] = (), *, with_image: bool = True
) -> Iterator[Flake]:
    """Without `with_image`, the files of `[image.files]` are not even looked at."""
    project = load_project(folder)
    lock = current_lock(project, require_flake=True)
    files = LocalFiles.for_image(project) if with_image else LocalFiles.for_host(project)
    files.check_names()
    with ExitStack() as cleanup:
        staged = StagedFlake(files, lock, cleanup)
        yield Flake(project, lock, staged, *nix_build.split_store(arguments))


def _for_archs(package: Library | PythonPackage) -> str:
    return f" for {', '.join(package.build.archs)}" if package.build and package.build.archs else ""
