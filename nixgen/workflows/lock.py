"""Keeps a project's manifest, lock and flake in step."""

from collections.abc import Sequence

from attrs import evolve

from nixgen.errors import NixgenError
from nixgen.flake import mirror_list, staging, write
from nixgen.flake.local_record import record_of
from nixgen.host.files import exclusive
from nixgen.lock import file as lock_file
from nixgen.lock import local_sources
from nixgen.lock.changes import describe_changes
from nixgen.lock.fingerprints import fingerprints
from nixgen.lock.model import Lock
from nixgen.manifest.local.files import LocalFiles
from nixgen.manifest.local.record import Declaration, Record, read_record
from nixgen.manifest.project import Project
from nixgen.pins import pinned_bootstrap
from nixgen.resolve import resolve
from nixgen.stack.platforms import DEFAULT_PLATFORM


def lock_project(project: Project, update: Sequence[str] | None, *, offline: bool) -> list[str]:
    """Locks and writes the flake, and returns what changed. An empty `update` renews every pin."""
    with exclusive(project.root), project.locating():
        write.clear_drafts(project.root)
        files = LocalFiles.for_image(project).with_newcomers()
        files.check_names()
        files.check_contents()
        previous = lock_file.read_lock(project.root)
        if previous and update is None and _needs_no_resolving(previous, project, offline=offline):
            lock = previous
        else:
            if not offline:
                from nixgen.flake.seed import prepare_seed

                prepare_seed(pinned_bootstrap(DEFAULT_PLATFORM).seed, project.logins)
            lock = resolve(project, previous, update, offline=offline)
            # The bootstrap belongs to the builders, and changes only with something else.
            if previous and update != () and evolve(lock, bootstrap=previous.bootstrap) == previous:
                lock = previous

        staging.stage_newcomers(files)
        record = record_of(files.after_staging(), _declarations(project, lock, previous, offline))
        # Left alone while all agrees, so that a newer nixgen changes no digest unasked.
        if (
            lock == previous
            and update != ()
            and (write.has_rule_for_local_files(project.root) or not _needs_the_rule(files, record))
            and write.restore_project(project, lock, offline=offline)
        ):
            write.refresh_project(project, lock, record)
        else:
            write.write_project(project, lock, record, offline=offline)
        staging.stage_flake(files)
    return list(describe_changes(previous, lock))


def current_lock(project: Project, *, require_flake: bool) -> Lock:
    """The project's lock; an error if it is missing or stale. Needs no network."""
    way_out = "Run `nixgen lock`."
    with project.locating():
        lock = lock_file.read_lock(project.root)
        if lock is None:
            raise NixgenError(f"there is no {lock_file.FILE_NAME}", way_out)
        if not _answers(lock, project):
            raise NixgenError("the lock is stale: the manifest or a requirement changed", way_out)
    has_flake = require_flake or (project.root / "nix/builders").exists()
    if has_flake and (outdated := write.outdated_files(project.root)):
        raise NixgenError(f"the lock does not match {', '.join(outdated)}", way_out)
    if has_flake and mirror_list.is_for_other_mirrors(project):
        raise NixgenError(f"[mirrors] does not match {mirror_list.FILE_NAME}", way_out)
    return lock


def check_lock(project: Project) -> None:
    """Also fails on what only a build could clear: an edit to a setup.py or a patch."""
    lock = current_lock(project, require_flake=False)
    if changed := local_sources.changed_since_lock(project, _packages(lock)):
        cause = f"the lock is stale: {', '.join(changed)} changed, and may require something else"
        raise NixgenError(cause, "Run `nixgen lock`.")
    if not _libraries_hold(project, lock):
        raise NixgenError("the lock is stale: a library's source changed", "Run `nixgen lock`.")


def _packages(lock: Lock) -> local_sources.Packages:
    return lock.python.packages if lock.python else {}


def _answers(lock: Lock, project: Project) -> bool:
    spellings = (fingerprints(project, as_written=old) for old in (False, True))
    return lock.fingerprints in spellings and local_sources.static_declarations_hold(
        project, _packages(lock)
    )


def _needs_no_resolving(lock: Lock, project: Project, *, offline: bool) -> bool:
    return (
        _answers(lock, project)
        and local_sources.declarations_hold(project, _packages(lock), probing=not offline)
        and _libraries_hold(project, lock)
    )


def _declarations(
    project: Project, lock: Lock, previous: Lock | None, offline: bool
) -> dict[str, Declaration]:
    """Without those that an offline lock took on trust."""
    found = local_sources.declarations(project, _packages(lock))
    known = read_record(project.root).get("declarations", {})
    is_trusted = offline and lock == previous
    return {name: one for name, one in found.items() if name in known or not is_trusted}


def _needs_the_rule(files: LocalFiles, record: Record) -> bool:
    """Whether builders that take all that Nix has copied would give a wrong image."""
    return any(map(record.get, ("repositories", "exported", "converted"))) or any(
        (one.ignored and not files.tree.repository) or any(p[:1] == "!" for p in one.named.exclude)
        for one in files.selections
    )


def _libraries_hold(project: Project, lock: Lock) -> bool:
    if not any(table.path for table in project.manifest.libraries.values()):
        return True
    from nixgen.resolve.libraries import local_libraries_hold

    return local_libraries_hold(project, lock)
