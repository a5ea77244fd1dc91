"""Decides which parts of a lock must be resolved again, and puts the lock together."""

from collections.abc import Sequence

import attrs
from packaging.utils import canonicalize_name

from nixgen.errors import Line, Problems, refusal
from nixgen.lock.fingerprints import fingerprints
from nixgen.lock.local_sources import declarations_hold
from nixgen.lock.model import FORMAT_VERSION, ImageLock, Lock, Packages, Source
from nixgen.manifest.project import Project
from nixgen.pins import pinned_bootstrap
from nixgen.resolve.layers import plan_layers
from nixgen.resolve.libraries import local_libraries_hold
from nixgen.resolve.packages import resolve_packages
from nixgen.resolve.packer import choose_builder
from nixgen.resolve.sources.remote import Sources
from nixgen.stack.platforms import DEFAULT_PLATFORM
from nixgen.values.checks import suggestion


def resolve_project(
    project: Project, previous: Lock | None, update: Sequence[str] | None, *, offline: bool
) -> Lock:
    manifest = project.manifest
    updating = _names(update or (), previous)
    everything = update is not None and not update
    # Pins made as of another day are not what the manifest asks for.
    same_day = previous and previous.exclude_newer == manifest.exclude_newer
    kept = previous if same_day and not everything else None
    sources = Sources(manifest.exclude_newer, offline, project.logins)

    problems = Problems()
    with problems.gathering():
        packages = _packages(project, sources, kept, updating)
    files = _pin_files(project, sources, kept, updating, problems)
    problems.raise_any()

    builder, nixpkgs = choose_builder(
        manifest, previous, update=everything or "nixpkgs" in updating, offline=offline
    )
    layers = plan_layers(manifest, packages) if builder == "direct" else ()
    return Lock(
        **{field.name: getattr(packages, field.name) for field in attrs.fields(Packages)},
        version=FORMAT_VERSION,
        fingerprints=fingerprints(project),
        nixpkgs=nixpkgs,
        image=ImageLock(builder=builder, layers=layers, files=files),
        bootstrap=pinned_bootstrap(DEFAULT_PLATFORM),
    )


def _packages(
    project: Project, sources: Sources, kept: Lock | None, updating: frozenset[str]
) -> Packages:
    needs_git = any(file.git for file in project.manifest.image.files.values())
    if (
        kept is None
        or updating
        or kept.fingerprints.packages != fingerprints(project).packages
        or not local_libraries_hold(project, kept)
        or (needs_git and "git" not in kept.prefixes)
    ):
        return resolve_packages(project, sources, kept, updating)
    probing = not sources.offline
    if not kept.python or declarations_hold(project, kept.python.packages, probing=probing):
        return kept
    # Only the sources were in doubt. If they say what they said, newer recipes change nothing.
    packages = resolve_packages(project, sources, kept, updating)
    return kept if _declarations(packages) == _declarations(kept) else packages


def _declarations(packages: Packages) -> list[object]:
    return [(p.pin, p.declared) for p in packages.python or () if p.declared]


def _names(update: Sequence[str], previous: Lock | None) -> frozenset[str]:
    """Each name as conda and as Python spell it."""
    if previous is None:
        return frozenset()
    known = {
        *(package.name for package in previous.conda.values()),
        *(package.name for package in previous.python or ()),
        *previous.libraries,
        *previous.image.files,
        *(["nixpkgs"] if previous.nixpkgs else []),
    }
    found: set[str] = set()
    for name in update:
        spellings = {name, name.lower(), canonicalize_name(name)} & known
        if not spellings:
            way_out = suggestion(name, sorted(known))
            raise refusal(Line("--update"), f"the lock has no {name}", way_out)
        found |= spellings
    return frozenset(found)


def _pin_files(
    project: Project,
    sources: Sources,
    kept: Lock | None,
    updating: frozenset[str],
    problems: Problems,
) -> dict[str, Source]:
    pinned = {}
    for place, file in sorted(project.manifest.image.files.items()):
        old = kept.image.files.get(place) if kept and place not in updating else None
        keys = ("image", "files", place)
        with problems.gathering():
            if file.git:
                pinned[place] = sources.pin_git(file.git, file.rev, keys, old)
                if file.subdirectory:
                    sources.require_path(pinned[place], file.subdirectory, (*keys, "subdirectory"))
            elif file.url:
                pinned[place] = sources.pin_file(file.url, keys, old)
    return pinned
