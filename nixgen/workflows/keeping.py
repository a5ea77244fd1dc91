"""Records what a project's commands build and use, so that `nixgen clean` leaves it."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from attrs import frozen

from nixgen.host import console
from nixgen.host.files import cache_folder
from nixgen.manifest.project import Project
from nixgen.manifest.variants import DEFAULT_VARIANT
from nixgen.nix import Nix
from nixgen.nix.build import Built, root_for
from nixgen.nix.roots import Roots
from nixgen.workflows.known_projects import remember

_IMAGE = "default"


def kept_name(variant: str, target: str) -> str:
    """What a target's links are called, so that each variant keeps its own."""
    return target if variant == DEFAULT_VARIANT else f"{variant}@{target}"


def variant_in(name: str) -> str:
    return name.rpartition("@")[0] or DEFAULT_VARIANT


def result_name(variant: str) -> str:
    return "result" if variant == DEFAULT_VARIANT else f"result-{variant}"


@frozen
class Keeper:
    nix: Nix
    project: Project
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
            self.command.enter_context(self._roots.leasing(self.project.root, path))

    def _keep(self, name: str, path: str) -> None:
        with _warning_if_unwritable():
            for records in {self._roots.projects, cache_folder("projects")}:
                remember(self.project.root, records)
            self._roots.keep(
                self.nix, self.project.root, kept_name(self.project.variant, name), path
            )

    def _drop_parts(self) -> None:
        """The image's links keep all its parts, so a part's own could add only an old one.

        The links of a variant that the manifest no longer has go too.
        """
        root, own = self.project.root, self.project.variant
        folder = self._roots.link_for(root, _IMAGE).parent
        with _warning_if_unwritable():
            for link in list(folder.iterdir()):
                name, variant = link.stem, variant_in(link.stem)
                is_part = name != kept_name(variant, _IMAGE) and not name.endswith(".activation")
                if (is_part and variant == own) or variant not in self.project.variants:
                    link.unlink(missing_ok=True)
                    root_for(root / name).unlink(missing_ok=True)
                if variant not in self.project.variants:
                    root_for(root / result_name(variant)).unlink(missing_ok=True)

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
