"""NVIDIA's nccl-tests, for several nodes where the manifest has MPI."""

from attrs import frozen

from nixgen.recipes.base import Tree
from nixgen.recipes.libraries.base import (
    LibraryPlan,
    LibraryRecipe,
    make,
    required_archs,
)
from nixgen.recipes.tables import LibraryTable
from nixgen.stack import archs
from nixgen.values.kinds import Words

# Its Makefile has no install target.
_INSTALL = """\
install -Ds -t "$out/bin" build/*_perf*
find build -name '*.so' -exec install -D -t "$out/lib" {} +
"""


@frozen
class NcclTests(LibraryTable):
    make_flags: Words = ()


class NcclTestsRecipe(LibraryRecipe):
    name = "nccl-tests"
    table = NcclTests
    upstream = "https://github.com/NVIDIA/nccl-tests"
    license = "BSD-3-Clause"
    links = ("nccl", "openmpi")
    requires = ("cuda", "nccl")

    def plan(self, table: NcclTests, tree: Tree) -> LibraryPlan:
        gencode = " ".join(archs.nvcc_flags(required_archs(tree)))
        variables = ["NCCL_HOME=${nccl}", f"NVCC_GENCODE={gencode}"]
        variables += ["MPI=1", "MPI_HOME=${openmpi}"] * ("openmpi" in tree.libraries)
        return LibraryPlan(
            archs=tuple(map(str, tree.archs)),
            script=make(*variables, *table.make_flags) + _INSTALL,
            gib_per_job=2,
            kernels=True,
            files=("bin/all_reduce_perf*",),
        )
