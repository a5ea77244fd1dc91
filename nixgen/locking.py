"""Keeps a project's manifest, lock and flake in step."""

from collections.abc import Sequence

from attrs import evolve

from nixgen import emit, visibility
from nixgen import lock as lock_file
from nixgen.emit import mirror_list
from nixgen.errors import NixgenError
from nixgen.files import exclusive
from nixgen.lock.changes import describe_changes
from nixgen.lock.fingerprints import fingerprints
from nixgen.lock.model import Lock
from nixgen.project import Project
from nixgen.resolve import resolve
from nixgen.resolve.local_sources import declarations_hold


def lock_project(project: Project, update: Sequence[str] | None, *, offline: bool) -> list[str]:
    """Locks and writes the flake, and returns what changed. An empty `update` renews every pin."""
    with exclusive(project.root), project.locating():
        emit.clear_drafts(project.root)
        visibility.refuse_ignored_inputs(project)
        previous = lock_file.read_lock(project.root)
        answers = previous and update is None and _answers(previous, project, probing=not offline)
        if previous and answers and _libraries_hold(project, previous):
            lock = previous
        else:
            if not offline:
                from nixgen.emit.seed import prepare_seed

                prepare_seed(lock_file.pinned_bootstrap().seed, project.logins)
            lock = resolve(project, previous, update, offline=offline)
            # The bootstrap belongs to the builders, and changes only with something else.
            if previous and update != () and evolve(lock, bootstrap=previous.bootstrap) == previous:
                lock = previous

        # Left alone while all agrees, so that a newer nixgen changes no digest unasked.
        if (
            lock == previous
            and update != ()
            and emit.restore_project(project, lock, offline=offline)
        ):
            emit.refresh_project(project, lock)
        else:
            emit.write_project(project, lock, offline=offline)
        visibility.show_to_git(project)
    return list(describe_changes(previous, lock))


def current_lock(project: Project, *, require_flake: bool) -> Lock:
    """The project's lock; an error if it is missing or stale. Needs no network."""
    way_out = "Run `nixgen lock`."
    with project.locating():
        lock = lock_file.read_lock(project.root)
        if lock is None:
            raise NixgenError(f"there is no {lock_file.FILE_NAME}", way_out)
        if not _answers(lock, project, probing=False):
            raise NixgenError("the lock is stale: the manifest or a requirement changed", way_out)
    has_flake = require_flake or (project.root / "nix/builders").exists()
    if has_flake and (outdated := emit.outdated_files(project.root)):
        raise NixgenError(f"the lock does not match {', '.join(outdated)}", way_out)
    if has_flake and mirror_list.is_for_other_mirrors(project):
        raise NixgenError(f"[mirrors] does not match {mirror_list.FILE_NAME}", way_out)
    return lock


def _answers(lock: Lock, project: Project, *, probing: bool) -> bool:
    spellings = (fingerprints(project, as_written=old) for old in (False, True))
    return lock.fingerprints in spellings and (
        lock.python is None or declarations_hold(project, lock.python.packages, probing=probing)
    )


def _libraries_hold(project: Project, lock: Lock) -> bool:
    if not any(table.path for table in project.manifest.libraries.values()):
        return True
    from nixgen.resolve.libraries import local_libraries_hold

    return local_libraries_hold(project, lock)
