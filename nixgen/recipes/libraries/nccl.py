"""NCCL, by its Makefile."""

from collections.abc import Mapping, Sequence

from attrs import evolve

from nixgen.recipes.base import Tree
from nixgen.recipes.libraries.base import (
    LibraryPlan,
    LibraryRecipe,
    Setting,
    joined_version,
    make,
    required_archs,
)
from nixgen.recipes.tables import Built, Nccl
from nixgen.stack import archs

# No static library: whatever linked it in would hold a second NCCL.
_INSTALL = """\
mkdir -p "$out/lib"
cp -r build/include "$out/"
cp -P build/lib/libnccl.so* "$out/lib/"
for part in bin lib/pkgconfig; do [ ! -d build/$part ] || cp -r build/$part "$out/$part"; done
strip --strip-debug "$out"/lib/libnccl.so.*.*
"""


class NcclRecipe(LibraryRecipe):
    name = "nccl"
    upstream = "https://github.com/NVIDIA/nccl"
    license = "BSD-3-Clause"
    conda_names = ("nccl",)

    def release(self, version: str) -> Built:
        return Built(git=self.upstream, rev=f"v{version}" if "-" in version else f"v{version}-1")

    def version_in(self, tree: Tree) -> str | None:
        pattern = r"^NCCL_(?:MAJOR|MINOR|PATCH)\s*:?=\s*(\d+)"
        return joined_version(tree.read("makefiles/version.mk"), pattern)

    def license_in(self, table: Nccl, tree: Tree) -> str | None:
        is_relicensed = "Apache" in tree.read("LICENSE.txt")
        return f"Apache-2.0 AND {self.license}" if is_relicensed else self.license

    def conda_serves(self, table: Nccl, with_cuda: bool, constraints: Sequence[str]) -> bool:
        return not table.make_flags

    def demands(self, table: Nccl, tree: Tree) -> LibraryPlan:
        return LibraryPlan(
            archs=tuple(map(str, tree.archs)) if tree.toolkit else None,
            # It opens libibverbs by name, and without it takes sockets in silence.
            depends=("rdma-core",),
            kernels=True,
            files=("lib/libnccl.so.2", "include/nccl.h"),
        )

    def plan(self, table: Nccl, tree: Tree) -> LibraryPlan:
        gencode = " ".join(archs.nvcc_flags(required_archs(tree)))
        variables = ["PREFIX=${out}", f"NVCC_GENCODE={gencode}"]
        # It would ask git, and a source comes without its history.
        if tree.commit and "NCCL_GIT_COMMIT_HASH" in tree.read("makefiles/common.mk"):
            variables += [f"NCCL_GIT_COMMIT_HASH={tree.commit[:12]}", "NCCL_GIT_BRANCH=HEAD"]
        return evolve(
            self.demands(table, tree),
            script=make("src.build", *variables, *table.make_flags) + _INSTALL,
            gib_per_job=2,
        )

    def variables(self, table: Nccl, setting: Setting) -> Mapping[str, str]:
        return {"NCCL_HOME": "${nccl}"}
