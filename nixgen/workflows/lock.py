"""Keeps a project's manifest, lock and flake in step."""

from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager, ExitStack

from attrs import evolve

from nixgen.errors import NixgenError
from nixgen.flake import staging, write
from nixgen.flake.local_record import record_of
from nixgen.host.files import exclusive
from nixgen.host.scratch import using_the_cache
from nixgen.lock import file as lock_file
from nixgen.lock import local_sources, state
from nixgen.lock.changes import describe_changes
from nixgen.lock.local_wheels import refuse_ignored_wheels
from nixgen.lock.model import Lock
from nixgen.lock.staleness import SOLVING, Depth, Fix, why_stale
from nixgen.manifest.local.files import LocalFiles
from nixgen.manifest.local.record import Declaration, Record, read_record
from nixgen.manifest.project import Project
from nixgen.pins import pinned_bootstrap
from nixgen.workflows.keeping import remember_in_cache

_WAY_OUT = "Run `nixgen lock`."
_MOST_REASONS = 10


def lock_project(
    project: Project,
    update: Sequence[str] | None,
    *,
    offline: bool,
    new_builders: bool = False,
    saving: AbstractContextManager[None] | None = None,
) -> list[str]:
    """Locks and writes the flake, and returns what changed. An empty `update` renews every pin.

    `saving` is for a manifest that is not on disk yet. It is entered before anything is written.
    """
    with using_the_cache():
        changes = _lock(project, update, offline=offline, new_builders=new_builders, saving=saving)
        remember_in_cache(project.root)
    return changes


def _lock(
    project: Project,
    update: Sequence[str] | None,
    *,
    offline: bool,
    new_builders: bool,
    saving: AbstractContextManager[None] | None,
) -> list[str]:
    with exclusive(project.root), project.locating(), ExitStack() as writing:
        write.clear_drafts(project.root)
        files = LocalFiles.for_image(project).with_unstaged_files()
        files.check_names()
        files.check_contents()

        lock = previous = lock_file.lock_of(project)
        depth = Depth.OFFLINE_LOCK if offline else Depth.LOCK
        reasons = why_stale(project, previous, depth, with_flake=True) if previous else []
        fixes = {reason.fix for reason in reasons}
        # Format 1 tells a change only from the files on disk.
        if saving and previous and previous.inputs is None:
            fixes.add(Fix.RESOLVE)
        if lock is None or update is not None or fixes & {Fix.IMAGE, *SOLVING}:
            lock = _resolve(project, previous, fixes, update, offline)

        refuse_ignored_wheels(project, lock)
        if saving:
            writing.enter_context(saving)
        staging.stage_new_files(files)
        record = record_of(files.after_staging(), _declarations(project, lock, previous, offline))
        # A flake that still fits is left alone, so that a newer nixgen changes no digest unasked.
        if (
            lock == previous
            and update != ()
            and not new_builders
            and Fix.FLAKE not in fixes
            and state.read_current_state(project.root)
            and (write.filters_local_files(project.root) or not _needs_filter(files, record))
            and (Fix.FILES not in fixes or write.restore_project(project, lock, offline=offline))
        ):
            write.refresh_project(project, lock, record, offline=offline)
            staging.stage_flake(files)
            return []

        from nixgen.workflows.forecast import forecast, snapshot

        if lock.inputs is None:
            lock = _resolve(project, previous, {Fix.RESOLVE}, update, offline)
        elif new_builders:
            # The recipes' variables and selftests belong with the builders that they call.
            lock = _resolve(project, lock, {Fix.IMAGE}, None, offline)
        lock = evolve(lock, bootstrap=pinned_bootstrap(lock.platform))
        before = snapshot(project.root, previous)
        write.write_project(project, lock, record, offline=offline)
        staging.stage_flake(files)
        return [*describe_changes(previous, lock), *forecast(project, before, lock)]


def current_lock(project: Project, *, require_flake: bool, depth: Depth = Depth.BUILD) -> Lock:
    """The project's lock, or an error that says why it is stale. Needs no network."""
    with project.locating():
        lock = lock_file.lock_of(project)
        if lock is None:
            raise NixgenError(f"there is no {lock_file.FILE_NAME}", _WAY_OUT)
        with_flake = require_flake or (project.root / write.BUILDERS).exists()
        reasons = [reason.text for reason in why_stale(project, lock, depth, with_flake=with_flake)]
    if more := len(reasons[_MOST_REASONS:]):
        reasons[_MOST_REASONS:] = [f"and {more} more"]
    if reasons:
        separator = " " if len(reasons) == 1 else "\n"
        raise NixgenError(separator.join(["the lock is stale:", *reasons]), _WAY_OUT)
    return lock


def check_lock(project: Project) -> None:
    """Also fails on what only a build could clear, such as an edit to a setup.py or a patch."""
    current_lock(project, require_flake=False, depth=Depth.CHECK)


def _resolve(
    project: Project,
    previous: Lock | None,
    fixes: Collection[Fix],
    update: Sequence[str] | None,
    offline: bool,
) -> Lock:
    from nixgen.flake.seed import prepare_seed

    if not offline:
        prepare_seed(pinned_bootstrap(project.manifest.platform).seed, project.logins)

    from nixgen.resolve.project import resolve_project

    lock = resolve_project(project, previous, fixes, update, offline=offline)
    # The bootstrap belongs to the builders, and changes only with something else.
    if previous and update != () and evolve(lock, bootstrap=previous.bootstrap) == previous:
        return previous
    return lock


def _declarations(
    project: Project, lock: Lock, previous: Lock | None, offline: bool
) -> dict[str, Declaration]:
    """An offline lock that asked no build backend records nothing new, so a later one will ask."""
    found = local_sources.declarations(project, lock)
    known = read_record(project.root).get("declarations", {})
    is_trusted = offline and lock == previous
    return {name: one for name, one in found.items() if name in known or not is_trusted}


def _needs_filter(files: LocalFiles, record: Record) -> bool:
    """Whether builders that take all that Nix has copied would give a wrong image."""
    return any(map(record.get, ("repositories", "exported", "converted"))) or any(
        (one.ignored and not files.tree.repository) or any(p[:1] == "!" for p in one.named.exclude)
        for one in files.selections
    )
