"""Remembers where a project's environment was built, so that running in it needs no Nix."""

import hashlib
import json
import os
from pathlib import Path

from attrs import frozen

from nixgen.host.files import cache_folder, replace_files
from nixgen.nix import installed_nix
from nixgen.nix.portable import is_portable, portable_folder, portable_lock

_CHOOSE_THE_STORE = ("NIXGEN_NIX", "NIXGEN_STORE", "NP_LOCATION")


@frozen
class Environment:
    store_root: Path
    output: str


@frozen
class Environments:
    project: Path
    variant: str
    stamp: str | None
    """A hash of the state of all the flake's files. With None, nothing is remembered."""

    def find(self) -> Environment | None:
        """Returns None if the project has changed, or the store has lost the environment."""
        try:
            stamp, store_root, output = json.loads(self._file.read_bytes())
        except (OSError, ValueError):
            return None
        on_host = Path(store_root + output)
        # Nix keeps a lock file beside an output until that is whole.
        is_whole = on_host.exists() and not Path(f"{on_host}.lock").exists()
        return Environment(Path(store_root), output) if stamp == self.stamp and is_whole else None

    def remember(self, environment: Environment) -> None:
        if self.stamp:
            record = [self.stamp, str(environment.store_root), environment.output]
            replace_files({self._file: json.dumps(record).encode()})

    @property
    def lock(self) -> Path:
        """Whoever builds the environment holds this."""
        program = installed_nix()
        if program is None or is_portable(program):
            return portable_lock(portable_folder())
        return self._file.with_suffix(".turn")

    @property
    def _file(self) -> Path:
        key = ascii([self.project, self.variant, *map(os.environ.get, _CHOOSE_THE_STORE)])
        return cache_folder("environments") / hashlib.sha256(key.encode()).hexdigest()
