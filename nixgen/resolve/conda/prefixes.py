"""Solves the prefixes that a project needs, and gives each its share of the packages."""

from collections.abc import Iterable, Sequence

from attrs import frozen
from rattler import RepoDataRecord

from nixgen.errors import InputError
from nixgen.lock.model import CondaPackage, Prefix, closure
from nixgen.lock.roles import TRAITS, PrefixId, Role, library_owner
from nixgen.resolve.conda import gpu_builds, wanted
from nixgen.resolve.conda.cuda_compat import oldest_compat
from nixgen.resolve.conda.solver import Conda, Records, Specs, as_locked, name_of
from nixgen.resolve.conda.wanted import Stack
from nixgen.stack import cuda

Contents = dict[PrefixId, list[CondaPackage]]

_RUNTIME, _BASE = PrefixId(Role.RUNTIME), PrefixId(Role.BASE)
_CUDA_RUNTIME, _TOOLCHAIN = PrefixId(Role.CUDA_RUNTIME), PrefixId(Role.TOOLCHAIN)
_CUDA_COMPAT, _PYTHON_CONDA = PrefixId(Role.CUDA_COMPAT), PrefixId(Role.PYTHON_CONDA)


@frozen
class CondaPins:
    """The previous lock's prefixes, whose packages a solve keeps where it can."""

    conda: Conda
    previous: Sequence[Prefix]
    updating: frozenset[str]

    def of(self, identity: PrefixId) -> list[RepoDataRecord]:
        return self._records(prefix for prefix in self.previous if prefix.id == identity)

    def of_shared(self) -> list[RepoDataRecord]:
        """`base` first: where it was solved apart, the other prefixes' pins must win."""
        shared = (prefix for prefix in self.previous if TRAITS[prefix.role].is_shared)
        return self._records(sorted(shared, key=lambda prefix: prefix.role is not Role.BASE))

    def _records(self, prefixes: Iterable[Prefix]) -> list[RepoDataRecord]:
        packages = [
            p for prefix in prefixes for p in prefix.packages if p.name not in self.updating
        ]
        return self.conda.records_of(packages) if packages else []


def solve_prefixes(stack: Stack, interpreter: Records, pins: CondaPins) -> tuple[Prefix, ...]:
    together = wanted.shared_prefixes(stack)
    apart = wanted.tool_prefixes(stack) | wanted.listed_prefixes(stack)
    # The small tools meet nothing else in a process, and need a newer zlib than Python 3.6. Where
    # `python.conda` pins older libraries than wheels are offered, its own come first in a search.
    separable = [_BASE, *[PrefixId(Role.WHEEL_LIBRARIES)] * (_PYTHON_CONDA in together)]
    while True:
        try:
            shared = _solve_together(together.values(), stack, interpreter, pins)
            break
        except InputError:
            if not separable:
                raise
            identity = separable.pop(0)
            apart = {identity: together.pop(identity)} | apart

    roots = {identity: list(map(name_of, specs)) for identity, specs in together.items()}
    if stack.toolkit and not stack.toolkit.wheels:
        roots[_CUDA_RUNTIME] += _cuda_runtime_extras(stack, shared)
    contents = {identity: _with_dependencies(names, shared) for identity, names in roots.items()}
    if _CUDA_COMPAT in apart:
        apart[_CUDA_COMPAT] = oldest_compat(apart[_CUDA_COMPAT], pins.conda)
    for identity, specs in apart.items():
        names, records = _solve_apart(specs, shared, pins.of(identity), pins.conda)
        contents[identity] = _with_dependencies(names, records)
        if identity == _TOOLCHAIN and stack.has_triton:
            compiler = f"gcc_impl_{stack.manifest.platform.conda}"
            contents[PrefixId(Role.C_COMPILER)] = _with_dependencies([compiler], records)

    lenders = _lenders(contents, stack)
    if _PYTHON_CONDA in contents:
        contents[_PYTHON_CONDA] = [p for p in contents[_PYTHON_CONDA] if p not in lenders]

    archives = {}
    if stack.toolkit:
        archives = stack.toolkit.archives(with_all_libraries=cuda.CUDA_11_PACKAGE in shared)
    prefixes = (
        Prefix(
            role=identity.role,
            owner=identity.owner,
            bases=_bases(identity, packages, stack, lenders),
            packages=tuple(packages),
            archives=archives.get(identity.role, ()),
        )
        for identity, packages in _without_what_bases_have(contents, stack).items()
    )
    return tuple(sorted(prefixes, key=lambda prefix: prefix.id.name))


def _solve_together(
    prefixes: Iterable[Specs], stack: Stack, interpreter: Records, pins: CondaPins
) -> Records:
    decided = pins.conda.records_of(stack.python_conda.values()) if stack.python_conda else []
    driver = gpu_builds.assumed_driver(stack.manifest)
    return pins.conda.solve(
        {spec: keys for specs in prefixes for spec, keys in specs.items()},
        preferred=[*pins.of_shared(), *interpreter.values(), *decided],
        pinned=[interpreter["python"]] if interpreter else [],
        virtual=[("__cuda", str(stack.release), "0")] if stack.release else driver,
    )


def _solve_apart(
    specs: Specs, shared: Records, kept: Sequence[RepoDataRecord], conda: Conda
) -> tuple[list[str], Records]:
    """The names that the prefix is for, and the solution."""
    # Python may load a library from here, after the shared C++ runtime.
    common = ("libgcc", "libstdcxx", "cuda-version", cuda.CUDA_11_PACKAGE)
    fixed = [shared[name] for name in common if name in shared]
    virtual = [("__cuda", str(r.version), "0") for r in fixed if r.name == "cuda-version"]
    records = conda.solve(specs, [*shared.values(), *kept], fixed, virtual)
    if _expects_systems_libcrypt(records):
        specs = {**specs, **wanted.builtin_specs("libxcrypt1")}
        records = conda.solve(specs, [*shared.values(), *records.values(), *kept], fixed, virtual)
    return list(map(name_of, specs)), records


def _expects_systems_libcrypt(records: Records) -> bool:
    """Builds from before 2024 do, and glibc no longer has it."""
    needs_of_users = (
        {name_of(spec) for spec in records[name].depends}
        for name in ("apr", "openssh", "perl")
        if name in records
    )
    return any("libxcrypt" not in needs for needs in needs_of_users)


def _cuda_runtime_extras(stack: Stack, shared: Records) -> list[str]:
    """Libraries that other specs brought in, but that an image without `devel` needs too."""
    extras = [cuda.CUDA_11_PACKAGE] if cuda.CUDA_11_PACKAGE in shared else []
    if stack.manifest.cuda and stack.manifest.cuda.cudnn:
        # Recent releases keep the library apart from its headers.
        extras.append("libcudnn" if "libcudnn" in shared else "cudnn")
    return extras


def _lenders(contents: Contents, stack: Stack) -> dict[CondaPackage, PrefixId]:
    """The libraries that `python.conda` takes from their own prefixes, and does not hold again."""
    found = {
        package: _CUDA_RUNTIME
        for package in contents.get(_CUDA_RUNTIME, ())
        if cuda.is_conda_library(package.name)
    }
    for name, library in stack.libraries.items():
        own = PrefixId(Role.LIBRARY, library.as_owner)
        names = stack.manifest.recipe_of(name).conda_names
        found |= {package: own for package in contents.get(own, ()) if package.name in names}
    return {p: lender for p, lender in found.items() if p in contents.get(_PYTHON_CONDA, ())}


def _with_dependencies(names: Iterable[str], records: Records) -> list[CondaPackage]:
    packages = {name: as_locked(record) for name, record in records.items()}
    return [packages[name] for name in sorted(closure(names, packages))]


def _without_what_bases_have(contents: Contents, stack: Stack) -> Contents:
    # CUDA 11's libraries are one package of several gigabytes, which the image should hold once.
    cuda_11 = {p for p in contents.get(_CUDA_RUNTIME, ()) if p.name == cuda.CUDA_11_PACKAGE}

    def below(identity: PrefixId) -> set[CondaPackage]:
        bases = [] if identity == _RUNTIME else [_RUNTIME, *_direct_bases(identity, stack)]
        inherited = {package for base in bases for package in contents[base]}
        return inherited if identity == _CUDA_RUNTIME else inherited | cuda_11

    return {
        identity: sorted(set(packages) - below(identity), key=lambda package: package.name)
        for identity, packages in contents.items()
    }


def _direct_bases(identity: PrefixId, stack: Stack) -> list[PrefixId]:
    if identity.role is Role.LIBRARY and identity.owner:
        links = stack.libraries[identity.owner.name].build.links
        return [PrefixId(Role.LIBRARY, library_owner(link)) for link in links]
    if identity == _PYTHON_CONDA:
        return [PrefixId(Role.INTERPRETER)]
    return [_CUDA_RUNTIME] if identity.role is Role.CUDA else []


def _bases(
    identity: PrefixId,
    packages: list[CondaPackage],
    stack: Stack,
    lenders: dict[CondaPackage, PrefixId],
) -> tuple[PrefixId, ...]:
    bases = _direct_bases(identity, stack)
    if identity == _PYTHON_CONDA:
        bases += dict.fromkeys(lenders.values())
    lacking = {name for p in packages for name in p.depends} - {p.name for p in packages}
    if cuda.CUDA_11_PACKAGE in lacking and _CUDA_RUNTIME not in bases:
        bases.append(_CUDA_RUNTIME)
    # Every base has the runtime below it.
    return tuple(bases or ([] if identity == _RUNTIME else [_RUNTIME]))
