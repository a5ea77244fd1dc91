"""Which conda packages a manifest needs, and how they are split into store paths."""

from collections.abc import Iterable

from attrs import Factory, define
from packaging.utils import canonicalize_name
from rattler import RepoDataRecord

from nixgen.compat import cuda
from nixgen.errors import Keys
from nixgen.lock.model import CondaPackage, Packages, closure
from nixgen.manifest.model import Cuda, Manifest
from nixgen.recipes.base import Build
from nixgen.resolve.conda import Conda, Records, Specs, locked, name_of

DEFAULT_PYTHON = "3.12"
# The last that does not make errors of the old C that many sdists hold.
_GCC_WITHOUT_CUDA = 13

_RUNTIME = "libgcc libstdcxx libzlib"
_BASE = """
    bash bzip2 ca-certificates coreutils diffutils findutils gawk grep gzip less procps-ng sed tar
    tzdata which xz
"""
# What the manylinux policy lets a wheel expect of the system.
_WHEEL_LIBRARIES = """
    libexpat libgl libglib libxcrypt1
    xorg-libice xorg-libsm xorg-libx11 xorg-libxext xorg-libxrender
"""
_BUILD_TOOLS = "make ninja patch pkg-config sysroot_linux-64=2.28"
_TOOLKIT = "cuda-cudart-dev cuda-cuobjdump cuda-driver-dev cuda-nvcc-impl cuda-profiler-api"
_C_COMPILER = "gcc_impl_linux-64"
_SHARED = ("base", "cuda", "cuda-runtime", "python", "runtime", "wheel-libraries")


def own(names: str) -> dict[str, Keys]:
    return dict.fromkeys(names.split(), ())


def interpreter_specs(manifest: Manifest) -> dict[str, Keys]:
    version = manifest.python and manifest.python.version
    return {f"python={version or DEFAULT_PYTHON}": ("python", "version") if version else ()}


@define
class Planner:
    """One solve serves all that can meet in a process. Tools are leaves, each solved apart."""

    conda: Conda
    manifest: Manifest
    previous: Packages | None
    updating: frozenset[str]
    extensions: dict[str, Build] = Factory(dict)
    prefixes: dict[str, list[CondaPackage]] = Factory(dict)

    def solve_interpreter(self) -> Records:
        specs = own(_RUNTIME) | interpreter_specs(self.manifest)
        return self.conda.solve(specs, self._kept(self._shared_prefixes()))

    def plan_shared(
        self, interpreter: Records, toolkit: str | None, *, with_triton: bool, with_git: bool
    ) -> Records:
        table = self.manifest.cuda
        roots = {"runtime": own(_RUNTIME), "base": own(_BASE)}
        if self.manifest.python:
            roots |= {"python": interpreter_specs(self.manifest)}
            roots |= {"wheel-libraries": own(_WHEEL_LIBRARIES)}
        if table and toolkit:
            roots["cuda-runtime"], roots["cuda"] = _toolkit_specs(table, toolkit)
        for name, build in self.extensions.items():
            if build.depends:
                roots[f"depends-{name}"] = _listed(build.depends, self._keys(name, "depends"))

        preferred = [*self._kept(self._shared_prefixes()), *interpreter.values()]
        records = self.conda.solve(
            {spec: keys for specs in roots.values() for spec, keys in specs.items()},
            preferred,
            pinned=[interpreter["python"]] if interpreter else [],
            virtual=[("__cuda", toolkit, "0")] if toolkit else [],
        )
        names = {prefix: [name_of(spec) for spec in specs] for prefix, specs in roots.items()}
        if table and table.cudnn:
            # Recent releases keep the library apart from its headers.
            names["cuda-runtime"].append("libcudnn" if "libcudnn" in records else "cudnn")
        for prefix, members in names.items():
            self._add(prefix, members, records)
        if self.manifest.python or table:
            # Apart, as conda-forge's nvcc 12.4 forbids the GCC 13 that NVIDIA supports with it.
            specs = _compiler_specs(table, toolkit) | own(_BUILD_TOOLS)
            compilers = self.plan_leaf("toolchain", specs, records)
            if with_triton:
                self._add("c-compiler", [_C_COMPILER], compilers)
        if with_git:
            self.plan_leaf("git", own("git"), records)
        return records

    def leaves(self) -> dict[str, Specs]:
        tools = _listed(self.manifest.system.packages, ("system", "packages"))
        for_builds = {
            f"build-{name}": _listed(build.build_packages, self._keys(name, "build-packages"))
            for name, build in self.extensions.items()
        }
        return {name: specs for name, specs in {"tools": tools, **for_builds}.items() if specs}

    def plan_leaf(self, prefix: str, specs: Specs, shared: Records) -> Records:
        # A library from here may be loaded by Python, after the shared C++ runtime.
        fixed = [shared[name] for name in ("libgcc", "libstdcxx", "cuda-version") if name in shared]
        virtual = [("__cuda", str(r.version), "0") for r in fixed if r.name == "cuda-version"]
        records = self.conda.solve(specs, [*shared.values(), *self._kept([prefix])], fixed, virtual)
        self._add(prefix, map(name_of, specs), records)
        return records

    def _keys(self, package: str, key: str) -> Keys:
        written = (n for n in self.manifest.extensions if canonicalize_name(n) == package)
        return ("python", "extensions", next(written, package), key)

    def _add(self, prefix: str, roots: Iterable[str], records: Records) -> None:
        packages = {name: locked(record) for name, record in records.items()}
        bases = {"runtime": [], "cuda": ["runtime", "cuda-runtime"]}.get(prefix, ["runtime"])
        below = {package for base in bases for package in self.prefixes[base]}
        members = (packages[name] for name in sorted(closure(roots, packages)))
        self.prefixes[prefix] = [package for package in members if package not in below]

    def _shared_prefixes(self) -> list[str]:
        names = self.previous.prefixes if self.previous else ()
        return [name for name in names if name in _SHARED or name.startswith("depends-")]

    def _kept(self, prefixes: Iterable[str]) -> list[RepoDataRecord]:
        if self.previous is None:
            return []
        keys = (key for prefix in prefixes for key in self.previous.prefixes.get(prefix, ()))
        packages = (self.previous.conda[key] for key in keys)
        return self.conda.records_of(p for p in packages if p.name not in self.updating)


def _listed(specs: Iterable[str], keys: Keys) -> dict[str, Keys]:
    return {spec: (*keys, index) for index, spec in enumerate(specs)}


def _compiler_specs(table: Cuda | None, toolkit: str | None) -> dict[str, Keys]:
    if table and table.gcc:
        return {f"gxx_impl_linux-64={table.gcc}": ("cuda", "gcc")}
    major = cuda.newest_gcc(cuda.Release.parse(toolkit)) if toolkit else _GCC_WITHOUT_CUDA
    return own(f"gxx_impl_linux-64={major}")


def _toolkit_specs(table: Cuda, toolkit: str) -> tuple[dict[str, Keys], dict[str, Keys]]:
    """What programs need at run time, and what compiling them needs besides."""
    runtime = {f"cuda-version={toolkit}": ("cuda", "version"), **own("cuda-cudart")}
    devel = own(_TOOLKIT)
    for index, library in enumerate(table.libraries):
        runtime[cuda.LIBRARIES[library]] = ("cuda", "libraries", index)
        devel[f"{cuda.LIBRARIES[library]}-dev"] = ("cuda", "libraries", index)
    if table.cudnn:
        devel[f"cudnn={table.cudnn}"] = ("cuda", "cudnn")
    return runtime, devel
