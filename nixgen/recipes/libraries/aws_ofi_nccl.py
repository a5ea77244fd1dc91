"""aws-ofi-nccl, through which NCCL reaches libfabric and so EFA."""

import re
from collections.abc import Mapping

from nixgen.recipes.base import Tree, UnfitError
from nixgen.recipes.libraries.base import (
    OLDER_C,
    Installed,
    LibraryPlan,
    LibraryRecipe,
    Report,
    add_container_of,
    autotools,
    autotools_packages,
    command,
    numbers,
)
from nixgen.recipes.tables import Built, Configured
from nixgen.stack import Conflict

# From each of these releases on, the least libfabric on AWS.
_LEAST_LIBFABRIC = {(0,): (1, 11), (1, 7): (1, 18), (1, 15): (1, 22)}
_LEAST_NCCL = {(0,): (2,), (1, 15): (2, 17, 1)}
_WITHOUT_NET_HEADER = (2, 26)
_OLDEST_INTERFACE: dict[tuple[int, ...], int] = {(): 1, (2, 19): 5, (2, 26): 6}
_WITH_MACRO = (
    add_container_of('"$TMPDIR/container_of.h"')
    + 'export CPPFLAGS="$CPPFLAGS -include $TMPDIR/container_of.h"\n'
)
# A commit between releases carries no version, and is taken for the newest.
_UNRELEASED = (999,)
# The GPUs of p4 and p5. On other instances, asking for RDMA aborts the job.
_WITH_RDMA = {(8, 0), (9, 0)}

_SELFTEST = 'check_plugin "${aws-ofi-nccl}"'


class AwsOfiNccl(LibraryRecipe):
    name = "aws-ofi-nccl"
    table = Configured
    upstream = "https://github.com/aws/aws-ofi-nccl"
    license = "Apache-2.0"
    links = ("libfabric", "nccl")
    requires = ("cuda", "libfabric")
    conda_names = ("aws-ofi-nccl",)
    is_plugin = True

    def release(self, version: str) -> Built:
        # These came from two branches, and only this one has AWS's settings.
        is_split = (1, 3) <= numbers(version) < (1, 14) and "-" not in version
        return Built(git=self.upstream, rev=f"v{version}{'-aws' * is_split}")

    def version_in(self, tree: Tree) -> str | None:
        stated = re.search(
            r"AC_INIT\(\[aws-ofi-nccl\], *\[(\d[\w.-]*)\]", tree.read("configure.ac")
        )
        return tree.read(".release_version").strip() or (stated[1] if stated else None)

    def plan(self, table: Configured, tree: Tree) -> LibraryPlan:
        macros = sorted(file.relative_to(tree.folder) for file in tree.folder.glob("m4/*.m4"))
        options = "".join(tree.read(str(name)) for name in ("configure.ac", *macros))
        _refuse_older(tree, options)

        flags = ["--with-libfabric=${libfabric}", "--with-cuda=${cuda}", "--disable-tests"]
        # Early releases take NCCL's headers from an installation; later ones have their own.
        needs_nccl = "--with-nccl=" in options
        if needs_nccl and "nccl" not in tree.libraries:
            raise UnfitError(Conflict(f"{tree} needs NCCL's headers", "Add an [nccl] table."))
        nccl = numbers(tree.libraries.get("nccl", ""))
        if needs_nccl and nccl >= _WITHOUT_NET_HEADER:
            cause = f"{tree} needs nccl_net.h, which NCCL {tree.libraries['nccl']} has no longer"
            raise UnfitError(Conflict(cause, "Pin a newer plugin, or NCCL 2.25 or earlier."))
        flags += ["--with-nccl=${nccl}"] * needs_nccl
        flags += ["--with-hwloc=${depends}"] * ("--with-hwloc" in options)
        # Left to itself, this is on only where the build runs on EC2.
        flags += ["--enable-platform-aws"] * ("platform-aws" in options)

        # Without this file or a repository, it refuses to generate its configure script.
        stamp = f"{command('echo', tree.version).strip()} >.release_version\n"
        exported = "grep -aoE 'ncclNetPlugin_v[0-9]+' $out/lib/libnccl-net.so"
        # NCCL passes over a plugin whose interfaces it has dropped, and takes sockets.
        oldest = max(version for first, version in _OLDEST_INTERFACE.items() if first <= nccl)
        interface = Report(
            f"version {oldest} or later of NCCL's plugin interface",
            exported,
            rf"^ncclNetPlugin_v([{oldest}-9]|\d\d)$",
        )
        sources = (file.read_bytes() for file in tree.folder.glob("include/**/*.h"))
        lacks_macro = numbers(tree.libraries["libfabric"]) >= (2,) and not any(
            b"define container_of" in text for text in sources
        )
        return LibraryPlan(
            archs=(),
            env={"CC": f"gcc {OLDER_C}"},
            links=("libfabric", *["nccl"] * needs_nccl),
            script=stamp * bool(tree.read("m4/get_version.sh"))
            + _WITH_MACRO * lacks_macro
            + autotools(tree, [*flags, *table.configure_flags]),
            depends=("libhwloc",) * ("--with-hwloc" in options),
            build_packages=autotools_packages(tree),
            files=("lib/libnccl-net.so",),
            reports=(interface,),
        )

    def variables(self, table: Configured, installed: Installed) -> Mapping[str, str]:
        release = _release(installed.version)
        found = {"FI_PROVIDER": "efa", "NCCL_PROTO": "simple"} if release < (1, 6) else {}
        gpus = {(arch.major, arch.minor) for arch in installed.archs or ()}
        if release < (1, 7) and gpus and gpus <= _WITH_RDMA:
            found["FI_EFA_USE_DEVICE_RDMA"] = "1"
        return found

    def selftest(self, table: Configured, installed: Installed) -> str:
        return _SELFTEST + " && check_network" * installed.nccl_needs_efa


def _release(version: str) -> tuple[int, ...]:
    return numbers(version) if len(numbers(version)) > 1 else _UNRELEASED


def _refuse_older(tree: Tree, options: str) -> None:
    def least(table: Mapping[tuple[int, ...], tuple[int, ...]]) -> tuple[int, ...]:
        return max(needed for first, needed in table.items() if first <= _release(tree.version))

    stated = map(numbers, re.findall(r"Libfabric ([\d.]+) or later", options))
    bounds = {"libfabric": max([least(_LEAST_LIBFABRIC), *stated]), "nccl": least(_LEAST_NCCL)}
    for name, bound in bounds.items():
        if name in tree.libraries and (*numbers(tree.libraries[name]), 0) < bound:
            wanted = ".".join(map(str, bound))
            raise UnfitError(
                Conflict(
                    f"{tree} needs {name} {wanted} or later, not {tree.libraries[name]}",
                    f"Pin a newer {name} or an older plugin, or take both from [efa] installer.",
                )
            )
