"""Packages that are compiled by a recipe: their sources pinned, and their metadata read."""

import re
import zipfile
from collections.abc import Callable
from pathlib import Path

from attrs import evolve, frozen
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from nixgen.errors import Place, refusal
from nixgen.host import console
from nixgen.lock.file import read_lock
from nixgen.lock.local_sources import nearest_tag
from nixgen.lock.model import Declared, PythonPackage, Source
from nixgen.manifest.project import Project
from nixgen.manifest.python.metadata import Metadata, checked_metadata, published_requirements
from nixgen.manifest.python.tags import tag_glob, version_of_tag
from nixgen.overlays.steps.lib.backend import pretending
from nixgen.recipes.python import recipe_for
from nixgen.recipes.tables import Extension
from nixgen.resolve.python.pins import Pinner
from nixgen.resolve.python.probe import UNVERSIONED, ProbeError, probe
from nixgen.resolve.python.uv import Request, UnresolvableError, Uv
from nixgen.resolve.sources.tables import Tables, inside
from nixgen.stack.torch import Torch
from nixgen.values.addresses import secret_among


@frozen
class PinnedExtension:
    table: Extension
    place: Place
    """Its table, or else the requirement that brought it in."""
    package: PythonPackage
    requires: tuple[str, ...]
    build_requires: tuple[str, ...]
    builds_with_torch: bool

    def as_requirement(self, folder: Path, *, with_extras: bool = True) -> str:
        """Writes an empty wheel with this package's metadata, so that uv builds nothing."""
        name, version = self.package.name, self.package.version
        stem = f"{name.replace('-', '_')}-{version}"
        fields = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
        fields += [f"Provides-Extra: {extra}" for extra in self.table.extras]
        fields += [f"Requires-Dist: {requirement}" for requirement in self.requires]
        wheel = folder / f"{stem}-py3-none-any.whl"
        with zipfile.ZipFile(wheel, "w") as archive:
            archive.writestr(f"{stem}.dist-info/METADATA", "\n".join(fields) + "\n")
            archive.writestr(f"{stem}.dist-info/WHEEL", "Wheel-Version: 1.0\n")
            archive.writestr(f"{stem}.dist-info/RECORD", "")
        extras = f"[{','.join(self.table.extras)}]" if with_extras else ""
        return f"{name}{extras} @ {wheel.as_uri()}"

    def as_known_metadata(self) -> dict[str, object]:
        """The same for a package that stays uv's to choose or to drop."""
        package = self.package
        return {"name": package.name, "version": package.version, "requires-dist": [*self.requires]}


@frozen
class ExtensionReader:
    project: Project
    uv: Uv
    pinner: Pinner
    tables: Tables
    torch: Callable[[], Torch]

    def pin(
        self, written_name: str, table: Extension, place: Place, source: Source | None = None
    ) -> PinnedExtension:
        """`source` replaces the table's, for a package that has been pinned already."""
        name = canonicalize_name(written_name)
        recipe = recipe_for(name)
        source = source or self._source(name, table, place)
        with self.tables.opened(table, source, place) as tree:
            folder = tree / table.subdirectory
            static = checked_metadata(folder, place)
            kernels = any(folder.rglob("*.cu"))
            needed = [*recipe.build_requires(static.build_system, table.features or ())]
            wanted = evolve(static, build_system=(*needed, *table.build_requires))
            tagged = self._tagged_version(name, table, source)
            metadata = self._completed(tree, wanted, name, table, place, tagged)
            # Only now, as this takes the repository's history.
            if source and source.commit and not tagged and _version(metadata, table) == UNVERSIONED:
                tagged = version_of_tag(self.tables.sources.nearest_tag(source, tag_glob(folder)))
                metadata = evolve(metadata, version=tagged or metadata.version)
        if metadata.name and canonicalize_name(metadata.name) != name:
            cause = f"this source is the package {metadata.name}"
            raise refusal(place, cause, "Give the table that name.")
        if part := secret_among([*(metadata.requires or ()), *static.build_system]):
            cause = f"an address that {name} requires holds a credential ({part})"
            raise refusal(place, cause, "Remove it there, as the lock records what it requires.")
        declared = Declared(
            requires=metadata.requires or (), build_system=static.build_system, kernels=kernels
        )
        package = PythonPackage(
            name=name,
            version=_version(metadata, table),
            source=source,
            subdirectory=None if table.subdirectory == "." else table.subdirectory,
            declared=declared,
        )

        hidden = recipe.hidden_requires + (("torch",) if metadata.builds_with_torch else ())
        return PinnedExtension(
            table,
            place,
            package,
            requires=declared.requires + hidden
            if table.dependencies is None
            else tuple(map(self.uv.expanded, table.dependencies)),
            build_requires=(*metadata.build_system, *metadata.asked_by_backend),
            builds_with_torch=metadata.builds_with_torch,
        )

    def _source(self, name: str, table: Extension, place: Place) -> Source | None:
        recipe = recipe_for(name)
        kept = next((old.source for old in self.pinner.kept if old.name == name), None)
        tagged = evolve(table, rev=table.rev or (table.version and recipe.tag_of(table.version)))
        pinned = self.tables.pin(tagged, recipe.upstream, place, kept)
        return pinned or (self.sdist(name, table.version, place) if table.version else None)

    def sdist(self, name: str, version: str, place: Place) -> Source:
        request = Request(
            requirements=[f"{name}=={version}"],
            known_metadata=[{"name": name}],
            options=[f"--no-binary={name}"],
        )
        try:
            (pin,) = self.uv.pins(request)
        except UnresolvableError as error:
            raise refusal(
                inside(place, "version"),
                f"no index has the source of {name} {version}:\n{error}",
                "Choose a version that has an sdist, or use `git` and `rev`.",
            ) from None
        source = self.pinner.package(pin | {"wheels": []}).source
        assert source is not None
        return source

    def _tagged_version(self, name: str, table: Extension, source: Source | None) -> str | None:
        """A copy without its history, such as a shallow clone, keeps the locked one."""
        is_commit = re.fullmatch("[0-9a-f]{7,}", table.rev or "")
        tag = nearest_tag(self.project, table) if table.path else None if is_commit else table.rev
        if tagged := version_of_tag(tag):
            return tagged
        lock = read_lock(self.project.root)
        locked = lock.python.packages.get(name) if lock and lock.python else None
        return locked.version if locked and locked.declared and locked.source == source else None

    def _completed(
        self,
        tree: Path,
        static: Metadata,
        name: str,
        table: Extension,
        place: Place,
        tagged: str | None,
    ) -> Metadata:
        folder = tree / table.subdirectory
        published = None if table.path else published_requirements(folder)
        # Packages choose their requirements by the same variables as their features.
        env = recipe_for(name).probe_env | {k: v for k, v in table.env.items() if "${" not in v}
        if static.version is None and tagged:
            env = pretending(tagged) | env
        try:
            with console.working(f"Asking {name} for its requirements"):
                metadata = probe(folder, static, self.uv, self.torch, env, tree)
            failure = "its build backend does not say without building"
        except ProbeError as error:
            metadata, failure = static, f"its build backend failed:\n{error}"
        if metadata.requires is None and published is None and table.dependencies is None:
            raise refusal(
                place,
                f"cannot learn what {name} requires, as {failure}",
                f"In [python.extensions.{name}], add what it lacks to `build-requires`,"
                " or list its `dependencies`.",
            )
        return metadata if metadata.requires is not None else evolve(metadata, requires=published)


def _version(metadata: Metadata, table: Extension) -> str:
    for candidate in (table.version, metadata.version):
        try:
            return str(Version(candidate or ""))
        except InvalidVersion:
            continue
    return UNVERSIONED
