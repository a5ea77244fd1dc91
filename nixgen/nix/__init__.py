"""Finding Nix, and running it with the options that this host needs."""

import grp
import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn
from urllib.parse import unquote

from attrs import evolve, field, frozen

from nixgen.errors import NixgenError
from nixgen.host.scratch import remove_scratch_folders
from nixgen.nix.portable import downloaded_nix_portable, is_portable, portable_folder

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

    def with_options(self, *options: str) -> "Nix":
        return evolve(self, options=(*self.options, *options))

    @property
    def can_run_twice_at_once(self) -> bool:
        """Calls of nix-portable rewrite each other's settings."""
        return not is_portable(self.command[0])

    def on_host(self, store_path: str) -> Path:
        """Returns where a store path really is, which differs if the store is relocated."""
        return self.store_root / store_path.lstrip("/")

    def capture(
        self, *arguments: str, show_progress: bool = False, scratch: str | None = None
    ) -> subprocess.CompletedProcess[str]:
        """Runs Nix and captures its output, whatever its exit status. `scratch` sets TMPDIR."""
        try:
            return subprocess.run(
                [*self.command, *self.options, *arguments],
                env=_environment() | ({"TMPDIR": scratch} if scratch else {}),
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
        with (
            tempfile.TemporaryFile("w+", encoding="utf-8") as output,
            subprocess.Popen(
                [*self.command, *self.options, *arguments],
                env=_environment(),
                stdout=output,
                stderr=subprocess.PIPE,
                encoding="utf-8",
                errors="replace",
            ) as process,
        ):
            for line in process.stderr or ():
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

    def run(self, *arguments: str) -> int:
        """Runs Nix attached to the terminal, and returns its exit status."""
        return _run_interactively([*self.command, *self.options, *arguments])

    def run_from_store(self, command: Sequence[str]) -> int:
        """Runs a program in the store attached to the terminal, and returns its exit status."""
        return _run_interactively(self._with_store_mounted(command))

    def become(self, command: Sequence[str], **variables: str) -> NoReturn:
        """Execs a program in the store, so that it gets the signals and sets the exit status."""
        command = self._with_store_mounted(command)
        # Python ignores these two signals, and the program would inherit that.
        for number in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
        remove_scratch_folders()
        os.execvpe(command[0], command, _environment() | variables)

    def _with_store_mounted(self, command: Sequence[str]) -> list[str]:
        """Wraps `command` so that it sees the store at /nix, even if the store is relocated."""
        if is_portable(self.command[0]):
            # nix-portable's `nix shell` would create a namespace in a chroot, which Linux refuses.
            return [self.command[0], "debug", "env", *command]
        if self.store_root == Path("/"):
            return list(command)
        # Nix mounts a relocated store at /nix for what it runs.
        store_path = str(Path(*Path(command[0]).parts[:4]))
        return [*self.command, *self.options, "shell", store_path, "--command", *command]


def _settings_of(nix: Nix) -> dict[str, Any]:
    listing = ["config", "show"] if nix.version >= (2, 20) else ["show-config"]
    result = nix.capture(*listing, "--json")
    if result.returncode:
        raise NixgenError(f"Nix cannot read its settings:\n{result.stderr.strip()}")
    return {name: setting["value"] for name, setting in last_json(result.stdout).items()}


def _run_interactively(command: Sequence[str]) -> int:
    with subprocess.Popen(command, env=_environment()) as process:
        # Ctrl-C is meant for the child process.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        return process.wait()


def _environment() -> dict[str, str]:
    # nix-portable would otherwise download a git of its own.
    git = shutil.which("git")
    return ({"NP_GIT": git} if git else {}) | os.environ


def last_json(output: str) -> Any:
    """Parses the last line as JSON, since nix-portable prints messages before Nix's output."""
    return json.loads(output.strip().rpartition("\n")[2])


def installed_nix() -> str | None:
    return os.environ.get("NIXGEN_NIX") or shutil.which("nix") or shutil.which("nix-portable")


def find_nix(store: str | None = None) -> Nix:
    """Finds Nix, or downloads nix-portable, and sets it up to use `store` or a usable default."""
    program = installed_nix() or str(downloaded_nix_portable())
    portable, store = is_portable(program), store or os.environ.get("NIXGEN_STORE")
    # nix-portable moves its store only by NP_LOCATION. Set that before its first call, in which it
    # unpacks itself there.
    if portable and store:
        os.environ["NP_LOCATION"] = str(Path(store).absolute())
        Path(store).mkdir(parents=True, exist_ok=True)
    nix = Nix((program, "nix") if portable else (program,))
    nix = evolve(nix, version=_version_of(nix))
    settings = _settings_of(nix)
    nix = evolve(nix, settings=settings)

    if portable:
        nix = evolve(nix, store_root=portable_folder(store))
    elif store := store or _configured_or_private_store(nix, settings["store"]):
        root = folder_of_store(store)
        nix = evolve(nix.with_options("--store", str(root or store)), store_root=root or Path("/"))
    if os.geteuid() == 0 and not _can_build_as(settings.get("build-users-group"), nix.store_root):
        nix = nix.with_options("--option", "build-users-group", "")
    return nix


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
