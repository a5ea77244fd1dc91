"""`nix build`, with a `result` that opens on the host wherever the store is."""

import hashlib
import os
import re
import threading
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path

from attrs import Factory, evolve, frozen

from nixgen.errors import NixgenError
from nixgen.host.files import cache_folder
from nixgen.host.scratch import scratch_folder
from nixgen.nix import Nix, find_nix, last_json
from nixgen.nix.derivations import Derivation
from nixgen.nix.events import EventReader
from nixgen.nix.jobs import Stage
from nixgen.nix.progress import Progress
from nixgen.overlays.steps.lib.machine import EXACT_JOBS
from nixgen.overlays.steps.lib.trees import link_text

NIXOS_CACHE = "https://cache.nixos.org/"
_ABOUT_THE_LOG = re.compile(r"-[Lv]+|--(print-build-logs|log-format|verbose|debug|quiet)")
_IN_A_STORE = re.compile(r"/nix/store/[^/]+$")


class BuildFailedError(NixgenError):
    def __init__(self) -> None:
        super().__init__("the build failed; Nix's own report is above")


def builds_nothing(arguments: Sequence[str]) -> bool:
    return bool({"--dry-run", "--help", "--version"} & {*arguments})


def wants_nixs_log(arguments: Sequence[str]) -> bool:
    return builds_nothing(arguments) or any(map(_ABOUT_THE_LOG.fullmatch, arguments))


def split_store(arguments: Sequence[str]) -> tuple[list[str], str | None]:
    """Takes the store out of the user's arguments, as nix-portable takes it another way."""
    words = list(arguments)
    for option in (["--store"], ["--option", "store"]):
        for at in range(len(words) - len(option)):
            if words[at : at + len(option)] == option:
                return words[:at] + words[at + len(option) + 1 :], words[at + len(option)]
    return words, None


def configured_nix(store: str | None, *, uses_nixpkgs: bool) -> Nix:
    nix = find_nix(store)
    # Nix's own cache has none of these paths, and asking it for hundreds takes time.
    if not uses_nixpkgs and nix.settings.get("substituters") == [NIXOS_CACHE]:
        return nix.with_options("--option", "substituters", "")
    return nix


def pending(nix: Nix, installable: str, arguments: Sequence[str]) -> list[str]:
    """The derivations that Nix would build."""
    result = nix.capture("build", installable, "--dry-run", *arguments)
    if result.returncode:
        raise NixgenError(f"Nix cannot evaluate the flake:\n{result.stderr.strip()}")
    return re.findall(r"^  (/nix/store/\S+\.drv)$", result.stderr, re.MULTILINE)


@frozen
class Built:
    derivation: str
    output: str


@frozen
class Run:
    """How to call `nix build`."""

    nix: Nix
    arguments: Sequence[str]
    """The user's."""
    progress: Progress
    abandoned: threading.Event = Factory(threading.Event)
    """Set after a failure, so that other threads start nothing more."""

    def check_not_abandoned(self) -> None:
        if self.abandoned.is_set():
            raise BuildFailedError

    def nix_build(self, installables: Sequence[str], *options: str) -> str:
        """`options` come after the user's arguments, and so win."""
        self.check_not_abandoned()
        words = ("build", *installables, "--json", "--no-warn-dirty", *self.arguments, *options)
        if wants_nixs_log(self.arguments):
            result = self.nix.capture(*words, show_progress=True)
            status, output = result.returncode, result.stdout
        else:
            reader = EventReader(self.progress, self._is_built)
            status, output = self.nix.follow(
                *words, "--log-format", "internal-json", on_line=reader.read
            )
        if status:
            raise BuildFailedError
        results = [line for line in output.splitlines() if line.startswith("[")]
        # If Nix is killed, proot exits with the status of some other process.
        if not (results or builds_nothing(self.arguments)):
            raise NixgenError(
                "Nix ended without a result",
                "It may have been killed, as login nodes do to a process that passes their limits.",
            )
        return "\n".join(results)

    def _is_built(self, derivation: Derivation) -> bool:
        """Nix keeps a lock file beside an output until that is whole and registered."""
        outputs = [self.nix.on_host(path) for path in derivation.outputs.values()]
        return all(os.path.lexists(out) and not os.path.lexists(f"{out}.lock") for out in outputs)

    def all_outputs(self, derivations: Iterable[str]) -> list[str]:
        return [f"{path}^*" if self.nix.version >= (2, 15) else path for path in derivations]


def build(run: Run, installable: str, link: Path, stages: Sequence[Stage]) -> Built | None:
    """As `realise`, but `link` opens on this host even if the store is not at /nix."""
    nix = run.nix
    if os.path.lexists(link) and not is_link_to_a_build(link):
        raise NixgenError(f"{link} is in the way, and is no link to a build", "Move it away.")
    is_relocated = nix.store_root != Path("/")
    if not is_relocated and link.is_symlink() and not link.readlink().is_relative_to("/nix/store"):
        link.unlink()
    # Nix's link names /nix/store wherever that really is, so it only serves to keep the output.
    root = root_for(link) if is_relocated else link
    built = realise(run, installable, root, stages)
    if built and is_relocated:
        link.unlink(missing_ok=True)
        link.symlink_to(nix.on_host(built.output))
    return built


def is_link_to_a_build(link: Path) -> bool:
    return link.is_symlink() and bool(_IN_A_STORE.search(link_text(link)))


def root_for(owner: Path) -> Path:
    """A place in the cache for a link that keeps an output in the store."""
    return cache_folder("roots") / hashlib.sha256(bytes(owner)).hexdigest()[:16]


def realise(run: Run, installable: str, link: Path, stages: Sequence[Stage]) -> Built | None:
    """Builds `installable`, which the last of `stages` ends in. None if Nix built nothing."""
    *earlier, last = stages or [Stage([], None)]
    with ExitStack() as cleanup:
        for stage in earlier:
            # A link keeps Nix's garbage collector from taking a compile before the build is over.
            root = cleanup.enter_context(scratch_folder(cache_folder("roots"))) / "stage"
            _build_stage(run, run.all_outputs(stage.derivations), root, stage.cores)
        output = _build_stage(run, [installable], link, last.cores)
    if builds_nothing(run.arguments):
        return None
    described = last_json(output)[0]
    return Built(described["drvPath"], described["outputs"]["out"])


def _build_stage(run: Run, installables: Sequence[str], link: Path, cores: int | None) -> str:
    run.progress.jobs = cores % EXACT_JOBS if cores else 1
    # A user's own link wins over this one. `cores` already respects the user's `--cores`.
    linking = evolve(run, arguments=["--out-link", str(link), *run.arguments])
    return linking.nix_build(installables, *(("--cores", str(cores)) if cores else ()))
