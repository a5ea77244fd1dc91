"""The packages of `[python.extensions]`: their sources pinned, and their metadata read."""

import hashlib
import json
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from attrs import evolve, frozen
from packaging.requirements import InvalidRequirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from nixgen import console
from nixgen.errors import Keys, refusal
from nixgen.files import cache_folder, replace_files
from nixgen.lock.model import Declared, PythonPackage, Source
from nixgen.manifest import Project
from nixgen.manifest.model import Extension
from nixgen.resolve.metadata import (
    Metadata,
    ProbeError,
    Torch,
    probe,
    published_requirements,
    read_metadata,
)
from nixgen.resolve.pins import Pinner
from nixgen.resolve.uv import Request, UnresolvableError, Uv
from nixgen.worktree import copy_files, local_files

_DECLARING_FILES = (
    "pyproject.toml",
    "setup.cfg",
    "setup.py",
    "requirements*.txt",
    "requirements/*",
)


@frozen
class PinnedExtension:
    table: Extension
    keys: Keys
    package: PythonPackage
    requires: tuple[str, ...]
    build_requires: tuple[str, ...]

    def as_requirement(self, folder: Path) -> str:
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
        return f"{name}[{','.join(self.table.extras)}] @ {wheel.as_uri()}"


@frozen
class ExtensionReader:
    project: Project
    uv: Uv
    pinner: Pinner
    torch: Callable[[], Torch]

    def pin(self, written_name: str, table: Extension) -> PinnedExtension:
        name, keys = canonicalize_name(written_name), ("python", "extensions", written_name)
        source = self._source(name, table, keys)
        opened = self.pinner.sources.opened(source, keys) if source else self._copy(table)
        with opened as tree:
            folder = tree / table.subdirectory
            static = checked_metadata(folder, keys)
            kernels = has_kernels(tree)
            marker = _probe_marker(folder, table)
            metadata = self._complete(folder, static, name, table, keys)
        if metadata.name and canonicalize_name(metadata.name) != name:
            raise refusal(
                keys, f"this source is the package {metadata.name}", "Give the table that name."
            )
        declared = Declared(
            requires=metadata.requires or (), build_system=static.build_system, kernels=kernels
        )
        if source is None:
            replace_files({marker: _spelled(declared)})

        torch = ("torch",) if _with_build_requires(metadata, table).builds_with_torch else ()
        return PinnedExtension(
            table,
            keys,
            PythonPackage(
                name=name, version=_version(metadata, table), source=source, declared=declared
            ),
            requires=declared.requires + torch
            if table.dependencies is None
            else table.dependencies,
            build_requires=(
                *static.build_system,
                *metadata.asked_by_backend,
                *table.build_requires,
            ),
        )

    def _source(self, name: str, table: Extension, keys: Keys) -> Source | None:
        kept = next((old.source for old in self.pinner.kept if old.name == name), None)
        if table.git:
            return self.pinner.sources.pin_git(table.git, table.rev, (*keys, "git"), kept)
        if table.url:
            return self.pinner.sources.pin_file(table.url, (*keys, "url"), kept)
        if table.version:
            request = Request(
                requirements=[f"{name}=={table.version}"],
                known_metadata=[{"name": name}],
                options=[f"--no-binary={name}"],
            )
            try:
                (pin,) = self.uv.pins(request)
            except UnresolvableError as error:
                raise refusal(
                    (*keys, "version"),
                    f"no index has the source of {name} {table.version}:\n{error}",
                    "Choose a version that has an sdist, or use `git` and `rev`.",
                ) from None
            return self.pinner.package(pin | {"wheels": []}).source
        return None

    @contextmanager
    def _copy(self, table: Extension) -> Iterator[Path]:
        """A build backend writes where it reads, and must not do so among the user's files."""
        assert table.path is not None
        root = self.project.root
        with tempfile.TemporaryDirectory() as scratch:
            copy_files(root, local_files(root, table.path), Path(scratch))
            yield Path(scratch, table.path)

    def _complete(
        self, folder: Path, static: Metadata, name: str, table: Extension, keys: Keys
    ) -> Metadata:
        published = published_requirements(folder) if not table.path else None
        try:
            with console.working(f"Asking {name} for its requirements"):
                metadata = probe(folder, _with_build_requires(static, table), self.uv, self.torch)
            failure = "its build backend does not say without building"
        except ProbeError as error:
            metadata, failure = static, f"its build backend failed:\n{error}"
        if metadata.requires is None and published is None and table.dependencies is None:
            raise refusal(
                keys,
                f"cannot learn what {name} requires, as {failure}",
                "Add what it lacks to `build-requires`, or list its `dependencies` here.",
            )
        return metadata if metadata.requires is not None else evolve(metadata, requires=published)


def checked_metadata(folder: Path, keys: Keys) -> Metadata:
    if not any((folder / name).exists() for name in ("pyproject.toml", "setup.py")):
        raise refusal(
            keys,
            "this source has no pyproject.toml or setup.py that git would see",
            "Check .gitignore, or set `subdirectory`.",
        )
    try:
        return read_metadata(folder)
    except InvalidRequirement as error:
        cause = f"its pyproject.toml has a wrong requirement: {error}"
        raise refusal(keys, cause, "Correct that file.") from None


def has_kernels(tree: Path) -> bool:
    return any(tree.rglob("*.cu"))


def declarations_hold(
    project: Project, packages: dict[str, PythonPackage], *, probing: bool
) -> bool:
    """Whether each local extension still declares what the lock says.

    One whose requirements only its setup.py knows holds if this machine has asked that very file.
    Without `probing` it gets the benefit of the doubt.
    """
    for name, table in project.manifest.extensions.items():
        if table.path is None:
            continue
        folder = project.root / table.path / table.subdirectory
        static = checked_metadata(folder, ("python", "extensions", name))
        declared = packages[canonicalize_name(name)].declared
        kernels = any(file.endswith(".cu") for file in local_files(project.root, table.path))
        if not declared or (declared.build_system, declared.kernels) != (
            static.build_system,
            kernels,
        ):
            return False
        if static.requires is not None and static.requires != declared.requires:
            return False
        if static.requires is None and probing:
            marker = _probe_marker(folder, table)
            if not marker.exists() or marker.read_bytes() != _spelled(declared):
                return False
    return True


def _probe_marker(folder: Path, table: Extension) -> Path:
    files = sorted(f for pattern in _DECLARING_FILES for f in folder.glob(pattern) if f.is_file())
    digest = hashlib.sha256(repr(table).encode())
    for file in files:
        digest.update(hashlib.sha256(file.read_bytes()).digest())
    return cache_folder("declarations") / digest.hexdigest()


def _spelled(declared: Declared) -> bytes:
    return json.dumps(declared.requires).encode()


def _with_build_requires(metadata: Metadata, table: Extension) -> Metadata:
    return evolve(metadata, build_system=(*metadata.build_system, *table.build_requires))


def _version(metadata: Metadata, table: Extension) -> str:
    for candidate in (table.version, metadata.version):
        try:
            return str(Version(candidate or ""))
        except InvalidVersion:
            continue
    return "0.0.0"
