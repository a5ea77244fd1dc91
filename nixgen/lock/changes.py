"""What differs between two locks, in a line each."""

from collections.abc import Iterator

from attrs import evolve

from nixgen.lock.model import Library, Lock, PythonPackage
from nixgen.recipes.base import Build


def describe_changes(old: Lock | None, new: Lock) -> Iterator[str]:
    if old is None:
        python = f" and {len(new.python.packages)} from Python indexes" if new.python else ""
        yield f"Locked {len(new.conda)} packages from conda-forge{python}"
        return
    before, after = pins_of(old), pins_of(new)
    for name in sorted(before.keys() | after.keys()):
        if name not in before:
            yield f"Added {name} {after[name]}"
        elif name not in after:
            yield f"Removed {name} {before[name]}"
        elif before[name] != after[name]:
            yield f"Changed {name} {before[name]} -> {after[name]}"


def counterpart(built: Library | PythonPackage, lock: Lock) -> Library | PythonPackage | None:
    """What `lock` compiles under the same name, by preference of the same version."""
    namesakes = (other for other in lock.compiled if other.as_owner == built.as_owner)
    return min(namesakes, key=lambda other: other.version != built.version, default=None)


def has_other_settings(old: Library | PythonPackage, new: Library | PythonPackage) -> bool:
    """Leaves aside what the checks demand of the result, and the memory for each job."""

    def settings(built: Library | PythonPackage) -> object:
        plan = evolve(built.build or Build(), files=(), kernels=False, gib_per_job=1)
        if isinstance(plan, Build):
            return built.subdirectory, evolve(plan, imports=None, loads={})
        return built.subdirectory, evolve(plan, reports=())

    return settings(old) != settings(new)


def pins_of(lock: Lock) -> dict[str, str]:
    versions: dict[str, list[str]] = {}
    for conda in lock.conda:
        build = conda.stem.removeprefix(f"{conda.name}-")
        versions.setdefault(f"{conda.name} (conda)", []).append(build)
    for archive in (archive for prefix in lock.prefixes for archive in prefix.archives):
        versions[archive.url.rpartition("/")[2]] = [archive.sha256[:12]]
    if lock.python:
        for package in lock.python.packages.values():
            versions[package.name] = [_version(package)]
        for package in lock.python.build_packages.values():
            versions.setdefault(f"{package.name} (for builds)", []).append(_version(package))
    for library in lock.libraries.values():
        if not library.conda:
            versions.setdefault(library.name, []).append(_version(library))
    for place, source in lock.image.files.items():
        versions[place] = [(source.commit or source.sha256)[:12]]
    if lock.nixpkgs:
        locked = lock.nixpkgs.locked
        versions["nixpkgs"] = [str(locked.get("rev") or locked.get("narHash"))]
    return {name: ", ".join(found) for name, found in versions.items()}


def _version(package: Library | PythonPackage) -> str:
    commit = package.source and package.source.commit
    return f"{package.version} ({commit[:12]})" if commit else package.version
