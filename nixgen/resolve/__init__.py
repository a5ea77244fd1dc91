"""From a checked project to its lock."""

from collections.abc import Sequence

import attrs
from packaging.utils import canonicalize_name

from nixgen.errors import Line, Problems, refusal
from nixgen.lock import pinned_bootstrap
from nixgen.lock.fingerprints import fingerprints
from nixgen.lock.model import FORMAT_VERSION, ImageLock, Lock, Packages, Source
from nixgen.manifest import Project
from nixgen.manifest.values import suggestion
from nixgen.resolve.builder import choose_builder
from nixgen.resolve.layers import plan_layers
from nixgen.resolve.local_sources import declarations_hold
from nixgen.resolve.packages import resolve_packages
from nixgen.resolve.sources import Sources


def resolve(
    project: Project, previous: Lock | None, update: Sequence[str] | None, *, offline: bool
) -> Lock:
    """Keeps the pins of `previous`, except those named in `update`; an empty `update` is all."""
    manifest = project.manifest
    updating = _names(update or (), previous)
    everything = update is not None and not update
    # Pins made as of another day are not what the manifest asks for.
    same_day = previous and previous.exclude_newer == manifest.exclude_newer
    kept = previous if same_day and not everything else None
    sources = Sources(manifest.exclude_newer, offline)

    problems = Problems()
    with problems.gathering():
        if kept and not updating and _packages_hold(project, kept, offline):
            packages: Packages = kept
        else:
            packages = resolve_packages(project, sources, kept, updating)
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
        bootstrap=pinned_bootstrap(),
    )


def _packages_hold(project: Project, lock: Lock, offline: bool) -> bool:
    needs_git = any(file.git for file in project.manifest.image.files.values())
    return (
        lock.fingerprints.packages == fingerprints(project).packages
        and (not needs_git or "git" in lock.prefixes)
        and (
            not lock.python or declarations_hold(project, lock.python.packages, probing=not offline)
        )
    )


def _names(update: Sequence[str], previous: Lock | None) -> frozenset[str]:
    """Each name as conda and as Python spell it."""
    if previous is None:
        return frozenset()
    known = {
        *(package.name for package in previous.conda.values()),
        *(package.name for package in previous.python or ()),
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
            elif file.url:
                pinned[place] = sources.pin_file(file.url, keys, old)
    return pinned
