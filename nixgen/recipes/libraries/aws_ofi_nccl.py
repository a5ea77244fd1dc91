"""aws-ofi-nccl, through which NCCL reaches libfabric and so EFA."""

import re
from collections.abc import Mapping

from nixgen.compat import Conflict
from nixgen.manifest.model import Built, Configured
from nixgen.recipes.base import Tree, UnfitError
from nixgen.recipes.libraries.base import (
    OLDER_C,
    LibraryPlan,
    LibraryRecipe,
    Report,
    Setting,
    autotools,
    autotools_packages,
    command,
    numbers,
)

# From each of these releases on, the least libfabric on AWS.
_LEAST_LIBFABRIC = {(0,): (1, 11), (1, 7): (1, 18), (1, 15): (1, 22)}
_LEAST_NCCL = {(0,): (2,), (1, 15): (2, 17, 1)}
# A commit between releases carries no version, and is taken for the newest.
_UNRELEASED = (999,)
# The GPUs of p4 and p5. On other instances, asking for RDMA aborts the job.
_WITH_RDMA = {(8, 0), (9, 0)}


class AwsOfiNccl(LibraryRecipe):
    name = "aws-ofi-nccl"
    upstream = "https://github.com/aws/aws-ofi-nccl"
    license = "Apache-2.0"
    links = ("libfabric", "nccl")
    requires = ("cuda", "libfabric")
    conda_names = ("aws-ofi-nccl",)

    def release(self, version: str) -> Built:
        # These came from two branches, and only this one has AWS's settings.
        is_split = (1, 4) <= numbers(version) < (1, 14) and "-" not in version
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
        flags += ["--with-nccl=${nccl}"] * needs_nccl
        flags += ["--with-hwloc=${depends}"] * ("--with-hwloc" in options)
        # Left to itself, this is on only where the build runs on EC2.
        flags += ["--enable-platform-aws"] * ("platform-aws" in options)

        # Without this file or a repository, it refuses to generate its configure script.
        stamp = f"{command('echo', tree.version).strip()} >.release_version\n"
        exported = "grep -aoE 'ncclNetPlugin_v[0-9]+' $out/lib/libnccl-net.so"
        return LibraryPlan(
            archs=(),
            env={"CC": f"gcc {OLDER_C}"},
            links=("libfabric", *["nccl"] * needs_nccl),
            script=stamp * bool(tree.read("m4/get_version.sh"))
            + autotools(tree, [*flags, *table.configure_flags]),
            depends=("libhwloc",) * ("--with-hwloc" in options),
            build_packages=autotools_packages(tree),
            files=("lib/libnccl-net.so",),
            reports=(Report("NCCL's plugin interface", exported, "^ncclNetPlugin"),),
        )

    def variables(self, table: Configured, setting: Setting) -> Mapping[str, str]:
        release = _release(setting.version)
        found = {"FI_PROVIDER": "efa", "NCCL_PROTO": "simple"} if release < (1, 6) else {}
        gpus = {(arch.major, arch.minor) for arch in setting.archs or ()}
        if release < (1, 7) and gpus and gpus <= _WITH_RDMA:
            found["FI_EFA_USE_DEVICE_RDMA"] = "1"
        return found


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
