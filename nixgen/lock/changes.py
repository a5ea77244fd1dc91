"""What differs between two locks, in a line each."""

from collections.abc import Iterator

from attrs import evolve

from nixgen.lock.model import Lock, PythonPackage
from nixgen.recipes.base import Build


def describe_changes(old: Lock | None, new: Lock) -> Iterator[str]:
    if old is None:
        python = f" and {len(new.python.packages)} from Python indexes" if new.python else ""
        yield f"Locked {len(new.conda)} packages from conda-forge{python}"
        if compiling := _build_inputs(new):
            yield f"Will compile {', '.join(compiling)}"
        return
    before, after = _pins(old), _pins(new)
    for name in sorted(before.keys() | after.keys()):
        if name not in before:
            yield f"Added {name} {after[name]}"
        elif name not in after:
            yield f"Removed {name} {before[name]}"
        elif before[name] != after[name]:
            yield f"Changed {name} {before[name]} -> {after[name]}"
    compiled, compiling = _build_inputs(old), _build_inputs(new)
    if again := [name for name, inputs in compiling.items() if compiled.get(name) != inputs]:
        yield f"Will compile {', '.join(again)}"


def _build_inputs(lock: Lock) -> dict[str, object]:
    """For each package that comes as source, all in the lock that its store path depends on."""

    def inputs(package: PythonPackage) -> object:
        if package.wheel or lock.python is None:
            return package.wheel
        build = package.build or Build()
        own = [f"build-{package.name}", f"depends-{package.name}"]
        cuda = [] if build.archs is None else ["cuda", "cuda-runtime"]
        prefixes = ["runtime", "base", "python", "toolchain", "wheel-libraries", *own, *cuda]
        return (
            (package.version, package.source and package.source.sha256, package.subdirectory),
            # These are for the check alone.
            evolve(build, imports=None, loads={}, files=(), kernels=False),
            [lock.prefixes.get(name) for name in prefixes],
            [inputs(tool) for tool in lock.python.build_environment(package)],
        )

    packages = lock.python.packages.values() if lock.python else ()
    return {package.name: inputs(package) for package in packages if not package.wheel}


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
