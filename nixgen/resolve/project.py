"""Resolves the parts of a lock that are stale, and puts the lock together."""

from collections.abc import Collection, Sequence

import attrs
from attrs import evolve
from packaging.utils import canonicalize_name

from nixgen.errors import Line, Problems, refusal
from nixgen.lock.inputs import inputs_of
from nixgen.lock.model import ImageLock, Lock, Packages, Source, placed_in_image
from nixgen.lock.staleness import SOLVING, Fix
from nixgen.manifest.project import Project
from nixgen.pins import pinned_bootstrap
from nixgen.resolve.layers import plan_layers
from nixgen.resolve.library_setup import plan_setup
from nixgen.resolve.packages import resolve_packages
from nixgen.resolve.packer import choose_builder
from nixgen.resolve.sources.remote import Sources
from nixgen.values.checks import suggestion


def resolve_project(
    project: Project,
    previous: Lock | None,
    fixes: Collection[Fix],
    update: Sequence[str] | None,
    *,
    offline: bool,
) -> Lock:
    """Keeps the pins of `previous`, except those named in `update`. An empty `update` is all."""
    manifest = project.manifest
    updating = _names_to_update(update or (), previous)
    everything = update is not None and not update
    # Pins made as of another day are not what the manifest asks for.
    same_day = previous and previous.exclude_newer == manifest.exclude_newer
    kept = previous if same_day and not everything else None
    sources = Sources(manifest.exclude_newer, offline, project.logins)

    problems = Problems()
    packages: Packages | None = kept
    solving = SOLVING.intersection(fixes) if kept and not updating else {Fix.RESOLVE}
    if solving:
        with problems.gathering():
            packages = resolve_packages(project, sources, kept, updating, solving, on_disk=previous)
    files = _pin_files(project, sources, kept, updating, problems)
    problems.raise_any()
    assert packages is not None
    # If the sources still say what they said, newer recipes must change nothing.
    if kept and solving <= {Fix.PROBE} and _declarations(packages) == _declarations(kept):
        if kept.inputs is None:
            return kept
        packages = kept

    packages = evolve(
        packages, prefixes=placed_in_image(packages.prefixes, devel=manifest.image.devel)
    )
    builder, nixpkgs = choose_builder(
        manifest, previous, update=everything or "nixpkgs" in updating, offline=offline
    )
    return Lock(
        **{field.name: getattr(packages, field.name) for field in attrs.fields(Packages)},
        inputs=inputs_of(project),
        platform=manifest.platform,
        nixpkgs=nixpkgs,
        image=ImageLock(
            builder=builder,
            layers=plan_layers(packages),
            files=files,
            setup=plan_setup(manifest, packages),
        ),
        bootstrap=pinned_bootstrap(manifest.platform),
    )


def _declarations(packages: Packages) -> list[object]:
    python = ((p.pin, p.wheel, p.source, p.declared) for p in packages.python or ())
    libraries = packages.libraries.values()
    return [*python, *((one.name, one.version, one.build.build_packages) for one in libraries)]


def _names_to_update(update: Sequence[str], previous: Lock | None) -> frozenset[str]:
    """Each name as conda and as Python spell it."""
    if previous is None:
        return frozenset()
    known = {
        *(package.name for package in previous.conda),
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
