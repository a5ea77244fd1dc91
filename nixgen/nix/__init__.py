"""Finding Nix, and running it with the options that this host needs."""

import grp
import json
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from attrs import evolve, field, frozen

from nixgen.errors import NixgenError
from nixgen.nix.file_systems import variables_for
from nixgen.nix.mounting import run_interactively
from nixgen.nix.portable import (
    Runtime,
    downloaded_nix_portable,
    is_portable,
    portable_folder,
    portable_lock,
    portable_runtime,
    portable_variables,
)
from nixgen.overlays.steps.lib.proot import hide_untranslated_calls
from nixgen.overlays.steps.lib.turns import turn

_OLDEST_VERSION = (2, 8)


@frozen
class Nix:
    """A Nix program, with the options that every call to it gets."""

    command: tuple[str, ...]
    version: tuple[int, int] = _OLDEST_VERSION
    options: tuple[str, ...] = ("--extra-experimental-features", "nix-command flakes")
    store_root: Path = Path("/")
    """The folder on this host that contains `nix/store`."""
    settings: Mapping[str, Any] = field(factory=dict, eq=False)
    """As this host and its user have configured it, without `options`."""
    runtime: Runtime | None = None
    """How nix-portable puts the store at /nix. None for any other Nix."""
    variables: Mapping[str, str] = field(factory=dict, eq=False)

    def with_options(self, *options: str) -> "Nix":
        return evolve(self, options=(*self.options, *options))

    @property
    def can_run_twice_at_once(self) -> bool:
        """Calls of nix-portable rewrite each other's settings."""
        return not self.runtime

    def on_host(self, store_path: str) -> Path:
        """Returns where a store path really is, which differs if the store is relocated."""
        return self.store_root / store_path.lstrip("/")

    def capture(
        self, *arguments: str, show_progress: bool = False, scratch: str | None = None
    ) -> subprocess.CompletedProcess[str]:
        """Runs Nix and captures its output, whatever its exit status. `scratch` sets TMPDIR."""
        with self._turn():
            try:
                return subprocess.run(
                    [*self.command, *self.options, *arguments],
                    env={**os.environ, **self.variables} | ({"TMPDIR": scratch} if scratch else {}),
                    preexec_fn=self._before_start,
                    stdout=subprocess.PIPE,
                    stderr=None if show_progress else subprocess.PIPE,
                    encoding="utf-8",
                    errors="replace",
                )
            except OSError as error:
                raise NixgenError(
                    f"cannot run {self.command[0]}: {error.strerror}",
                    "Name a `nix` or `nix-portable` program in NIXGEN_NIX.",
                ) from None

    def follow(self, *arguments: str, on_line: Callable[[str], None]) -> tuple[int, str]:
        """Runs Nix, passes on each line of its log, and returns its exit status and its output."""
        starting = ExitStack()
        starting.enter_context(self._turn())
        with (
            starting,
            tempfile.TemporaryFile("w+", encoding="utf-8") as output,
            subprocess.Popen(
                [*self.command, *self.options, *arguments],
                env={**os.environ, **self.variables},
                preexec_fn=self._before_start,
                stdout=output,
                stderr=subprocess.PIPE,
                encoding="utf-8",
                errors="replace",
            ) as process,
        ):
            for line in process.stderr or ():
                # Nix has read its settings, so another nix-portable may start during the build.
                if line.startswith("@nix "):
                    starting.close()
                on_line(line)
            process.wait()
            output.seek(0)
            return process.returncode, output.read()

    def must(self, *arguments: str, show_progress: bool = False, scratch: str | None = None) -> str:
        """Runs Nix and returns its standard output. Raises if it fails."""
        result = self.capture(*arguments, show_progress=show_progress, scratch=scratch)
        if result.returncode:
            raise NixgenError(f"`nix {arguments[0]}` failed\n{(result.stderr or '').strip()}")
        return result.stdout

    def run_from_store(self, command: Sequence[str]) -> int:
        """Runs a program in the store attached to the terminal, and returns its exit status."""
        return run_interactively(self.store_root, command)

    def _turn(self) -> AbstractContextManager[object]:
        return turn(portable_lock(self.store_root)) if self.runtime else nullcontext()

    @property
    def _before_start(self) -> Callable[[], None] | None:
        # The build steps do this for themselves, but Nix and nixpkgs' builders do not.
        return hide_untranslated_calls if self.runtime == "proot" else None


def _settings_of(nix: Nix) -> dict[str, Any]:
    listing = ["config", "show"] if nix.version >= (2, 20) else ["show-config"]
    result = nix.capture(*listing, "--json")
    if result.returncode:
        raise NixgenError(f"Nix cannot read its settings:\n{result.stderr.strip()}")
    return {name: setting["value"] for name, setting in last_json(result.stdout).items()}


def last_json(output: str) -> Any:
    """Parses the last line as JSON, since nix-portable prints messages before Nix's output."""
    return json.loads(output.strip().rpartition("\n")[2])


def installed_nix() -> str | None:
    return os.environ.get("NIXGEN_NIX") or shutil.which("nix") or shutil.which("nix-portable")


def find_nix(store: str | None = None) -> Nix:
    """Finds Nix, or downloads nix-portable, and sets it up to use `store` or a usable default."""
    program = installed_nix() or str(downloaded_nix_portable())
    store = store or os.environ.get("NIXGEN_STORE")
    nix = _portable_nix(program, store) if is_portable(program) else Nix((program,))
    nix = evolve(nix, version=_version_of(nix))
    if nix.runtime:
        # By now it has chosen a runtime, if it had none.
        nix = evolve(_portable_nix(program, store), version=nix.version)
    settings = _settings_of(nix)
    nix = evolve(nix, settings=settings)

    if not nix.runtime and (store := store or _configured_or_private_store(nix, settings["store"])):
        root = folder_of_store(store)
        nix = evolve(nix.with_options("--store", str(root or store)), store_root=root or Path("/"))
        nix = evolve(nix, variables=variables_for(nix.store_root))
    if os.geteuid() == 0 and not _can_build_as(settings.get("build-users-group"), nix.store_root):
        nix = nix.with_options("--option", "build-users-group", "")
    return nix


def _portable_nix(program: str, store: str | None) -> Nix:
    folder = portable_folder(store)
    runtime = portable_runtime(folder)
    variables = portable_variables(folder, runtime) | variables_for(folder)
    return Nix((program, "nix"), store_root=folder, runtime=runtime, variables=variables)


def folder_of_store(store: str) -> Path | None:
    """Returns the root folder in any spelling of a relocated store, or None for other stores."""
    if found := re.fullmatch(r"local(?:://)?\?root=([^&]+)|local://(/[^?]*)", store):
        return Path(unquote(found[1] or found[2])).resolve()
    return None if "://" in store or store in ("daemon", "local", "auto") else Path(store).resolve()


def _can_build_as(group: str | None, store_root: Path) -> bool:
    """Returns whether the users in `group` can run builds in this store.

    Since 2.30, Nix does not let build users work below a world-writable folder.
    """
    folders = filter(Path.exists, (store_root, *store_root.parents))
    try:
        return not group or (
            bool(grp.getgrnam(group)) and not any(f.stat().st_mode & 0o002 for f in folders)
        )
    except KeyError:
        return False


def _version_of(nix: Nix) -> tuple[int, int]:
    result = evolve(nix, options=()).capture("--version")
    found = re.search(r"^nix \(.*\) (\d+)\.(\d+)", result.stdout, re.MULTILINE)
    if not found:
        raise NixgenError(
            f"{nix.command[0]} does not answer as Nix: {(result.stderr or result.stdout).strip()}",
            "Name a `nix` or `nix-portable` program in NIXGEN_NIX.",
        )
    version = (int(found[1]), int(found[2]))
    # Lix numbers its releases from 2.90, but has the commands of Nix 2.18, which it forked.
    version = (2, 18) if "Lix" in found[0] else version
    if version < _OLDEST_VERSION:
        raise NixgenError(
            "{} is Nix {}.{}, but nixgen needs {}.{} or later".format(
                nix.command[0], *version, *_OLDEST_VERSION
            ),
            "Upgrade it, or name another Nix or nix-portable in NIXGEN_NIX.",
        )
    return version


def _configured_or_private_store(nix: Nix, configured: str) -> str | None:
    """Returns the store to pass to Nix, or None if its default store works."""
    if configured.startswith(("/", "local")) and folder_of_store(configured):
        return configured
    if Path("/nix/var/nix").exists() or os.geteuid() == 0:
        query = "info" if nix.version >= (2, 19) else "ping"
        if nix.capture("store", query).returncode == 0:
            return None
    # Since 2.10, Nix itself uses this store for a user who cannot write to /nix.
    return str(Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share", "nix/root"))
