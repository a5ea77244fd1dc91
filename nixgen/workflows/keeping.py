"""Records what a project's commands build and use, so that `nixgen clean` leaves it."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from attrs import frozen

from nixgen.host import console
from nixgen.host.files import cache_folder
from nixgen.nix import Nix
from nixgen.nix.build import Built, root_for
from nixgen.nix.roots import Roots
from nixgen.workflows.known_projects import remember

_IMAGE = "default"


@frozen
class Keeper:
    nix: Nix
    project: Path
    command: ExitStack
    """Ends with the command, and its leases with it."""

    def will_build(self, target: str, derivation: str) -> None:
        """So that what has been compiled stays, even if a later step fails."""
        self._keep(f"{target}.drv", derivation)
        self.uses(derivation)

    def has_built(self, target: str, built: Built) -> None:
        self._keep(f"{target}.drv", built.derivation)
        self._keep(f"{target}.out", built.output)
        if target == _IMAGE:
            self._drop_parts()

    def uses(self, path: str) -> None:
        """Keeps `path` until this command ends, even if the project is built again meanwhile."""
        with _warning_if_unwritable():
            self.command.enter_context(self._roots.leasing(self.project, path))

    def _keep(self, name: str, path: str) -> None:
        with _warning_if_unwritable():
            for records in {self._roots.projects, cache_folder("projects")}:
                remember(self.project, records)
            self._roots.keep(self.nix, self.project, name, path)

    def _drop_parts(self) -> None:
        """The image's links keep all its parts, so a part's own could add only an old one."""
        folder = self._roots.link_for(self.project, _IMAGE).parent
        with _warning_if_unwritable():
            for link in list(folder.iterdir()):
                if link.stem != _IMAGE and not link.stem.endswith(".activation"):
                    link.unlink(missing_ok=True)
                    root_for(self.project / link.stem).unlink(missing_ok=True)

    @property
    def _roots(self) -> Roots:
        return Roots(self.nix.store_root)


def keep_for_this_job(store_root: Path, project: Path, path: str) -> None:
    """Keeps `path` until this process has ended, or the Slurm job that it is part of."""
    with _warning_if_unwritable():
        Roots(store_root).lease_until_the_job_ends(project, path)


def remember_in_cache(project: Path) -> None:
    with _warning_if_unwritable():
        remember(project, cache_folder("projects"))


@contextmanager
def _warning_if_unwritable() -> Iterator[None]:
    """A full quota or a read-only store must not stop a job whose environment is built."""
    try:
        yield
    except OSError as error:
        console.warn(f"`nixgen clean` will not know of this use: {error}")
