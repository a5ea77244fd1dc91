"""Locks each library: conda-forge's build where that serves, else its source and a plan."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from attrs import Factory, define, evolve

from nixgen.errors import InputError, Keys, Problems, refusal
from nixgen.host import console
from nixgen.lock.fingerprints import digest
from nixgen.lock.model import Library, Packages, Source, closure
from nixgen.manifest.library_rules import links_by_library
from nixgen.manifest.model import Manifest
from nixgen.manifest.project import Project
from nixgen.recipes.base import Tree
from nixgen.recipes.libraries import library_recipe
from nixgen.recipes.libraries.base import numbers
from nixgen.recipes.tables import Built, LibraryTable
from nixgen.resolve.conda.solver import Conda, locked
from nixgen.resolve.sources.remote import Sources
from nixgen.resolve.sources.tables import Tables, blaming, inside, with_table
from nixgen.resolve.toolkit import Toolkit
from nixgen.stack import archs
from nixgen.stack.cuda import Release

_NO_TREE = Path("/nonexistent")
_VERSION_IN_A_NAME = re.compile(r"(?:^v?|[-_/]v?)(\d+(?:\.\d+)+)")


def conda_names(library: str) -> tuple[str, ...]:
    return library_recipe(library).conda_names or (library,)


@define
class LibraryResolver:
    manifest: Manifest
    tables: Tables
    toolkit: Release | None
    torch_cuda: Release | None
    previous: Mapping[str, Library]
    updating: frozenset[str]
    _locked: dict[str, Library] = Factory(dict)

    def resolve(self) -> dict[str, Library]:
        problems = Problems()
        for name, links in links_by_library(self.manifest).items():
            # What depends on a refused library would only repeat the reason.
            if all(link in self._locked for link in links):
                with problems.gathering():
                    self._locked[name] = self._library(name, [self._locked[n] for n in links])
        problems.raise_any()
        return self._locked

    def local_sources_hold(self) -> bool:
        """Whether each library from a `path` still has its locked version and needs."""

        def facts(library: Library) -> object:
            return library.version, library.build.archs, library.build.build_packages

        for name, links in links_by_library(self.manifest).items():
            table, keys = self.manifest.libraries[name], self.manifest.keys_of(name)
            if table.path and not table.patches:
                tree = self._empty_tree(name, [self.previous[link] for link in links])
                with blaming(keys):
                    now = self._from_source(table, tree, keys, None)
                if facts(now) != facts(self.previous[name]):
                    return False
        return True

    def _library(self, name: str, links: Sequence[Library]) -> Library:
        table, keys = self.manifest.libraries[name], self.manifest.keys_of(name)
        stack = [str(self.toolkit or self.torch_cuda), list(map(str, self._archs()))]
        if self.manifest.cuda and self.manifest.cuda.archives:
            stack.append(list(self.manifest.cuda.archives))
        asked = digest(
            [table.for_build, stack, [(link.name, link.version, link.conda) for link in links]]
        )
        kept = None if name in self.updating else self.previous.get(name)
        # So that neither a newer recipe nor a new build on conda-forge changes it unasked.
        if kept and kept.asked == asked and not (table.path or table.patches):
            return kept

        tree = self._empty_tree(name, links)
        with blaming(keys):
            library = self._from_conda(table, tree, links) or self._from_source(
                table, tree, keys, kept.source if kept else None
            )
        return evolve(library, asked=asked)

    def _empty_tree(self, name: str, links: Sequence[Library]) -> Tree:
        return Tree(
            name=name,
            version=self.manifest.libraries[name].version or "0",
            folder=_NO_TREE,
            commit=None,
            toolkit=self.toolkit,
            archs=self._archs(),
            libraries={link.name: link.version for link in links},
        )

    def _archs(self) -> list[archs.Arch]:
        return archs.merged(self.manifest.cuda.archs if self.manifest.cuda else ())

    def _from_conda(
        self, table: LibraryTable, tree: Tree, links: Sequence[Library]
    ) -> Library | None:
        recipe, name = library_recipe(tree.name), tree.name
        changes_build = table.patches or table.pre_build or table.env or table.build_packages
        if not table.version or table.from_source or changes_build or table.depends:
            return None
        version = table.version.partition("-")[0]
        cuda = self.toolkit or self.torch_cuda
        specs = [f"{name}={version}", *(link.conda or "" for link in links)]
        specs += recipe.demands(table, tree).depends
        if not all(specs):
            return None
        try:
            with console.working(f"Looking for {tree} on conda-forge"):
                records = self.tables.conda.solve(
                    dict.fromkeys([*specs, *([f"cuda-version={cuda}"] if cuda else [])], (name,)),
                    virtual=[("__cuda", str(cuda), "0")] if cuda else [],
                )
        except InputError:
            return None

        record = records[name]
        held = closure([name], {other: locked(found) for other, found in records.items()})
        below = [other for other in self._locked.values() if held & {*conda_names(other.name)}]
        if (
            # These only stand for a library that the host is to supply.
            str(record.build).startswith("external")
            or not recipe.conda_serves(table, self.toolkit is not None, record.constrains)
            or not all(other.conda for other in below)
            or not all(link in below for link in links)
        ):
            return None
        tree = evolve(tree, version=".".join(map(str, numbers(str(record.version))[:3])))
        plan = evolve(recipe.demands(table, tree), links=tuple(other.name for other in below))
        spec = f"{name}=={record.version}"
        return Library(name=name, version=tree.version, conda=spec, asked="", build=plan)

    def _from_source(
        self, table: LibraryTable, tree: Tree, keys: Keys, kept: Source | None
    ) -> Library:
        recipe, name = library_recipe(tree.name), tree.name
        origin: Built | None = recipe.release(table.version) if table.version else table
        if origin is None:
            raise refusal(
                inside(keys, "version"),
                f"conda-forge has no build of {tree} as this table asks for it",
                "Name its source with `url`, `git` or `path`.",
            )
        if table.version and len(numbers(table.version)) < 3:
            cause = f"{tree} is built from source, which takes a whole version"
            raise refusal(inside(keys, "version"), cause, f'Write one such as "{table.version}.1".')
        source = self.tables.pin(
            origin, recipe.upstream, keys, kept, "version" if table.version else None
        )
        with self.tables.opened(table, source, keys) as folder:
            tree = evolve(
                tree, folder=folder / table.subdirectory, commit=source.commit if source else None
            )
            if not tree.folder.is_dir():
                cause = f"this source has no folder {table.subdirectory}"
                raise refusal(inside(keys, "subdirectory"), cause, "Correct the path.")
            tree = evolve(tree, version=recipe.version_in(tree) or _named_version(table, source))
            plan, licensed = recipe.plan(table, tree), recipe.license_in(table, tree)
        plan = evolve(plan, links=plan.links or tuple(tree.libraries))
        return Library(
            name=name,
            version=tree.version,
            license=licensed,
            source=source,
            subdirectory=None if table.subdirectory == "." else table.subdirectory,
            asked="",
            build=with_table(plan, table, tree.libraries),
        )


def without_compiler(
    libraries: Mapping[str, Library], manifest: Manifest, toolkit: Toolkit
) -> dict[str, Library]:
    """conda-forge's builds still serve, but with no cuobjdump their archs go unchecked."""
    problems = Problems()
    for name, library in libraries.items():
        if not library.conda and library.build.archs is not None:
            conflict = toolkit.without_compiler(f"{name} {library.version}", "do without it")
            problems.add(manifest.keys_of(name), conflict.cause, conflict.way_out)
    problems.raise_any()
    return {n: evolve(one, build=evolve(one.build, archs=None)) for n, one in libraries.items()}


def _named_version(table: LibraryTable, source: Source | None) -> str:
    """For a tree that does not state its own."""
    name = table.rev or (table.url or "").rpartition("/")[2]
    found = _VERSION_IN_A_NAME.search(name)
    commit = f"0+{source.commit[:8]}" if source and source.commit else "0"
    return table.version or (found[1] if found else commit)


def local_libraries_hold(project: Project, lock: Packages) -> bool:
    """For a lock that answers the manifest. Needs no network."""
    sources = Sources(None, True, project.logins)
    tables = Tables(project.root, sources, Conda(None, True, project.logins))
    toolkit = Release.parse(lock.cuda) if lock.cuda else None
    resolver = LibraryResolver(project.manifest, tables, toolkit, None, lock.libraries, frozenset())
    return resolver.local_sources_hold()
