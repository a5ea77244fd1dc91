"""What differs between two locks, in a line each."""

from collections.abc import Iterator

from nixgen.lock.model import Lock, PythonPackage


def describe_changes(old: Lock | None, new: Lock) -> Iterator[str]:
    if old is None:
        python = f" and {len(new.python.packages)} from Python indexes" if new.python else ""
        yield f"Locked {len(new.conda)} packages from conda-forge{python}"
        return
    before, after = _pins(old), _pins(new)
    for name in sorted(before.keys() | after.keys()):
        if name not in before:
            yield f"Added {name} {after[name]}"
        elif name not in after:
            yield f"Removed {name} {before[name]}"
        elif before[name] != after[name]:
            yield f"Changed {name} {before[name]} -> {after[name]}"


def _pins(lock: Lock) -> dict[str, str]:
    versions: dict[str, list[str]] = {}
    for key, conda in lock.conda.items():
        versions.setdefault(f"{conda.name} (conda)", []).append(key.removeprefix(f"{conda.name}-"))
    if lock.python:
        for package in lock.python.packages.values():
            versions[package.name] = [_version(package)]
        for package in lock.python.build_packages.values():
            versions.setdefault(f"{package.name} (for builds)", []).append(_version(package))
    for place, source in lock.image.files.items():
        versions[place] = [(source.commit or source.sha256)[:12]]
    if lock.nixpkgs:
        locked = lock.nixpkgs.locked
        versions["nixpkgs"] = [str(locked.get("rev") or locked.get("narHash"))]
    return {name: ", ".join(found) for name, found in versions.items()}


def _version(package: PythonPackage) -> str:
    commit = package.source and package.source.commit
    return f"{package.version} ({commit[:12]})" if commit else package.version
