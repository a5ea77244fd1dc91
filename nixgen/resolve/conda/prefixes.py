"""Which conda packages a manifest needs, and how they are split into store paths."""

from collections.abc import Iterable, Iterator, Sequence

from attrs import Factory, define
from packaging.utils import canonicalize_name
from rattler import RepoDataRecord

from nixgen.errors import InputError, Keys, Problem
from nixgen.lock.model import CondaPackage, Library, Packages, closure
from nixgen.manifest.model import Cuda, Manifest
from nixgen.manifest.python.interpreter import DEFAULT_PYTHON
from nixgen.recipes.base import Build, Plan
from nixgen.recipes.libraries import library_recipe
from nixgen.recipes.tables import Built
from nixgen.resolve.conda.solver import Conda, Records, Specs, locked, name_of
from nixgen.resolve.toolkit import Toolkit
from nixgen.stack import cuda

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
    libraries: dict[str, Library] = Factory(dict)
    prefixes: dict[str, list[CondaPackage]] = Factory(dict)

    def solve_interpreter(self) -> Records:
        specs = own(_RUNTIME) | interpreter_specs(self.manifest)
        return self.conda.solve(specs, self._kept(self._shared_prefixes()))

    def plan_shared(
        self,
        interpreter: Records,
        toolkit: Toolkit | None,
        *,
        torch_cuda: cuda.Release | None,
        with_triton: bool,
        with_git: bool,
    ) -> Records:
        table = self.manifest.cuda
        roots = {"runtime": own(_RUNTIME), "base": own(_BASE)}
        if self.manifest.python:
            roots |= {"python": interpreter_specs(self.manifest)}
            roots |= {"wheel-libraries": own(_WHEEL_LIBRARIES)}
        if toolkit:
            roots["cuda-runtime"], roots["cuda"] = toolkit.conda_specs()
        for name, plan, keys, written in self._plans():
            if plan.depends:
                roots[f"depends-{name}"] = _listed(
                    plan.depends, (*keys, "depends"), written.depends
                )
        from_conda = [library for library in self.libraries.values() if library.conda]
        # Their builds differ by the CUDA that they were made for.
        release = toolkit.release if toolkit else torch_cuda if from_conda else None
        for library in from_conda:
            specs = [str(library.conda), *library.build.depends]
            specs += [f"cuda-version={release}"] if release else []
            roots[library.prefix] = dict.fromkeys(specs, self.manifest.keys_of(library.name))

        preferred = [*self._kept(self._shared_prefixes()), *interpreter.values()]

        def solve() -> Records:
            return self.conda.solve(
                {spec: keys for specs in roots.values() for spec, keys in specs.items()},
                preferred,
                pinned=[interpreter["python"]] if interpreter else [],
                virtual=[("__cuda", str(release), "0")] if release else [],
            )

        try:
            records = solve()
        except InputError:
            # The small tools meet nothing else in a process, and need a newer zlib than Python 3.6.
            del roots["base"]
            records = solve()
        names = {prefix: [name_of(spec) for spec in specs] for prefix, specs in roots.items()}
        if toolkit and toolkit.table.cudnn:
            # Recent releases keep the library apart from its headers.
            names["cuda-runtime"].append("libcudnn" if "libcudnn" in records else "cudnn")
        if toolkit and cuda.ALL_LIBRARIES in records:
            names["cuda-runtime"].append(cuda.ALL_LIBRARIES)
        for prefix, members in names.items():
            self._add(prefix, members, records)
        if "base" not in roots:
            self.plan_leaf("base", own(_BASE), records)
        if self.manifest.python or table or len(from_conda) < len(self.libraries):
            # Apart, as conda-forge's nvcc 12.4 forbids the GCC 13 that NVIDIA supports with it.
            tools = _compiler_specs(table, toolkit) | own(_BUILD_TOOLS)
            compilers = self.plan_leaf("toolchain", tools, records)
            if with_triton:
                self._add("c-compiler", [_C_COMPILER], compilers)
        if with_git:
            self.plan_leaf("git", own("git"), records)
        # mpirun wants an ssh even for one host.
        if self.manifest.image.ssh.enable or "openmpi" in self.libraries:
            self.plan_leaf("ssh", own("openssh"), records)
        return records

    def leaves(self) -> dict[str, Specs]:
        asked = self.manifest.system.packages
        tools = _listed(asked, ("system", "packages"), asked)
        for_builds = {
            f"build-{name}": _listed(
                plan.build_packages, (*keys, "build-packages"), written.build_packages
            )
            for name, plan, keys, written in self._plans()
        }
        return {name: specs for name, specs in {"tools": tools, **for_builds}.items() if specs}

    def plan_leaf(self, prefix: str, specs: Specs, shared: Records) -> Records:
        # A library from here may be loaded by Python, after the shared C++ runtime.
        common = ("libgcc", "libstdcxx", "cuda-version", cuda.ALL_LIBRARIES)
        fixed = [shared[name] for name in common if name in shared]
        virtual = [("__cuda", str(r.version), "0") for r in fixed if r.name == "cuda-version"]
        records = self.conda.solve(specs, [*shared.values(), *self._kept([prefix])], fixed, virtual)
        if _expects_systems_libcrypt(records):
            specs = {**specs, **own("libxcrypt1")}
            records = self.conda.solve(specs, [*shared.values(), *records.values()], fixed, virtual)
        self._add(prefix, map(name_of, specs), records)
        return records

    def second_copies(self) -> Iterator[Problem]:
        """Which copy of a library a process gets would depend on what it loaded first."""
        for library in self.libraries.values():
            names = library_recipe(library.name).conda_names
            pinned = self.prefixes.get(library.prefix, [])
            for prefix, packages in self.prefixes.items():
                copies = [p for p in packages if p.name in names and p not in pinned]
                if copies and not prefix.startswith("build-"):
                    owner = prefix.removeprefix("depends-").removeprefix("native.")
                    yield Problem(
                        self.manifest.keys_of(library.name),
                        f"{'system.packages' if prefix == 'tools' else owner} would bring a second"
                        f" {library.name}, conda-forge's {copies[0].version}",
                        "Remove the package that needs it, or build that one in a [native] table.",
                    )

    def _plans(self) -> Iterator[tuple[str, Plan, Keys, Built]]:
        """For all that is compiled: the name in its prefixes, its plan, and its table."""
        written = {canonicalize_name(name): name for name in self.manifest.extensions}
        for name, build in self.extensions.items():
            key = written.get(canonicalize_name(name), name)
            yield (
                name,
                build,
                ("python", "extensions", key),
                self.manifest.extensions.get(key, Built()),
            )
        for name, library in self.libraries.items():
            if not library.conda:
                keys = self.manifest.keys_of(name)
                yield library.prefix, library.build, keys, self.manifest.libraries[name]

    def _add(self, prefix: str, roots: Iterable[str], records: Records) -> None:
        packages = {name: locked(record) for name, record in records.items()}
        bases = {"runtime": [], "cuda": ["runtime", "cuda-runtime"]}.get(prefix, ["runtime"])
        for library in (one for one in self.libraries.values() if one.prefix == prefix):
            bases += [self.libraries[link].prefix for link in library.build.links]
        below = {package for base in bases for package in self.prefixes[base]}
        members = [packages[name] for name in sorted(closure(roots, packages))]
        # Gigabytes, which the image should hold once.
        below |= {p for p in self.prefixes.get("cuda-runtime", ()) if p.name == cuda.ALL_LIBRARIES}
        self.prefixes[prefix] = [package for package in members if package not in below]

    def _shared_prefixes(self) -> list[str]:
        """`base` first, so that its pins yield where it was solved apart and has other ones."""
        names = sorted(
            self.previous.prefixes if self.previous else (), key=lambda name: name != "base"
        )
        return [
            name for name in names if name in _SHARED or name.startswith(("depends-", "native."))
        ]

    def _kept(self, prefixes: Iterable[str]) -> list[RepoDataRecord]:
        if self.previous is None:
            return []
        keys = (key for prefix in prefixes for key in self.previous.prefixes.get(prefix, ()))
        packages = (self.previous.conda[key] for key in keys)
        return self.conda.records_of(p for p in packages if p.name not in self.updating)


def _expects_systems_libcrypt(records: Records) -> bool:
    """As builds from before 2024 do. glibc has dropped it since."""
    needs_of_users = (
        {name_of(spec) for spec in records[name].depends}
        for name in ("apr", "openssh", "perl")
        if name in records
    )
    return any("libxcrypt" not in needs for needs in needs_of_users)


def _listed(specs: Iterable[str], keys: Keys, written: Sequence[str]) -> dict[str, Keys]:
    """`keys` lead to the list `written`. The other specs are a recipe's."""
    return {s: (*keys, written.index(s)) if s in written else keys[:-1] for s in specs}


def _compiler_specs(table: Cuda | None, toolkit: Toolkit | None) -> dict[str, Keys]:
    if table and table.gcc:
        return {f"gxx_impl_linux-64={table.gcc}": ("cuda", "gcc")}
    major = cuda.newest_gcc(toolkit.release) if toolkit else _GCC_WITHOUT_CUDA
    return own(f"gxx_impl_linux-64={major}")
