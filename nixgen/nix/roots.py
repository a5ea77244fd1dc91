"""The links that say what projects and running jobs need in a store."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from attrs import frozen

from nixgen.host.files import cache_root, replace_link
from nixgen.host.jobs import Inquiry, Job, this_job
from nixgen.nix import Nix
from nixgen.nix.derivations import read_closure, read_derivation


def key_of(project: Path) -> str:
    return hashlib.sha256(bytes(project)).hexdigest()[:16]


@frozen
class Lease:
    """A link that keeps a store path for as long as a job runs."""

    link: Path
    job: Job
    project_key: str


@frozen
class Roots:
    """A relocated store has these links itself, so that all who share it see them.

    An ordinary user cannot write in the system's store, so its links are in the cache.
    """

    store_root: Path

    @property
    def projects(self) -> Path:
        """Has a folder for each project, named by its key."""
        return self._folder("projects")

    def link_for(self, project: Path, name: str) -> Path:
        # Hosts that share a cache each have their own system store.
        store = "store" if self._is_relocated else os.uname().nodename
        return self.projects / key_of(project) / store / name

    def keep(self, nix: Nix, project: Path, name: str, path: str) -> None:
        """Keeps `path`, in place of what the project had kept under this name."""
        link = self.link_for(project, name)
        if not self._is_relocated and not link.is_symlink():
            link.parent.mkdir(parents=True, exist_ok=True)
            # This tells Nix of the link. Given a derivation, some releases would build it.
            nix.must("build", _built_already(nix, path), "--out-link", str(link))
        replace_link(link, path)

    def lease(self, job: Job, project: Path, path: str) -> Path:
        name = f"{job.name}@{key_of(project)}@{Path(path).name[:32]}"
        try:
            return _link_once(self._folder("jobs") / name, path)
        except OSError:
            # A compute node may mount the store read-only.
            return _link_once(cache_root() / "jobs" / name, path)

    @contextmanager
    def leasing(self, project: Path, path: str) -> Iterator[None]:
        link = self.lease(this_job(), project, path)
        try:
            yield
        finally:
            link.unlink(missing_ok=True)

    def lease_until_the_job_ends(self, project: Path, path: str) -> None:
        """For a process that will exec, and so cannot give the lease back."""
        job, inquiry = this_job(), Inquiry()
        if not job.slurm_id:
            for lease in self.leases():
                if inquiry.has_ended_here(lease.job):
                    with suppress(OSError):
                        lease.link.unlink()
        self.lease(job.with_all_its_ranks(), project, path)

    def leases(self) -> Iterator[Lease]:
        folders = {self._folder("jobs"), cache_root() / "jobs"}
        for link in sorted(link for folder in folders for link in folder.glob("*@*@*")):
            name, key, _ = link.name.split("@")
            yield Lease(link, Job.named(name), key)

    @property
    def _is_relocated(self) -> bool:
        return self.store_root != Path("/")

    def _folder(self, name: str) -> Path:
        if self._is_relocated:
            return self.store_root / "nix/var/nix/gcroots/nixgen" / name
        return cache_root() / name


def _link_once(link: Path, path: str) -> Path:
    link.parent.mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError):
        link.symlink_to(path)
    return link


def _built_already(nix: Nix, path: str) -> str:
    """Returns `path` or, for a derivation, a source that it needs."""
    if not path.endswith(".drv"):
        return path
    derivation = read_derivation(nix, path)
    needed = [derivation] if derivation.sources else read_closure(nix, path, {}).values()
    return next(source for one in needed for source in one.sources)
