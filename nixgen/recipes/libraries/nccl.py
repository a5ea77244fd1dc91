"""NCCL, by its Makefile."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Self

from attrs import Factory, evolve, frozen

from nixgen.recipes.base import Tree
from nixgen.recipes.libraries.base import (
    Installed,
    LibraryPlan,
    LibraryRecipe,
    joined_version,
    make,
    required_archs,
)
from nixgen.recipes.tables import Built, LibraryTable
from nixgen.stack import archs
from nixgen.stack.nccl import wheels_among
from nixgen.values import checks
from nixgen.values.kinds import Settings, Words

# No static library: whatever linked it in would hold a second NCCL.
_INSTALL = """\
mkdir -p "$out/lib"
cp -r build/include "$out/"
cp -P build/lib/libnccl.so* "$out/lib/"
for part in bin lib/pkgconfig; do [ ! -d build/$part ] || cp -r build/$part "$out/$part"; done
strip --strip-debug "$out"/lib/libnccl.so.*.*
"""

_SELFTEST = """\
[[ $probe ]] || return
if ! ask "$probe" nccl; then
  fail nccl "$last"
elif [[ $last != *" ${nccl}/"* ]]; then
  fail nccl "the loader finds $last, not the pinned one in ${nccl}"
else
  say ok nccl "$last"
fi
[[ $with_gpu ]] || return
if NCCL_DEBUG=WARN NCCL_DEBUG_FILE=/dev/stderr ask "$probe" allreduce; then
  say ok allreduce "$(grep 'values are right' <<<"$output"), on one GPU"
else
  fail allreduce "$last. Run \\`NCCL_DEBUG=INFO $probe allreduce\\` for more."
fi
"""


@frozen
class Nccl(LibraryTable):
    make_flags: Words = ()
    config: Annotated[Settings, checks.single_lines] = Factory(dict)

    @property
    def for_build(self) -> Self:
        return evolve(self, config={})


class NcclRecipe(LibraryRecipe):
    name = "nccl"
    table = Nccl
    upstream = "https://github.com/NVIDIA/nccl"
    license = "BSD-3-Clause"
    conda_names = ("nccl",)
    has_settings_for_wheels = True

    def cpu_minutes(self, archs: int) -> float:
        return 48 * archs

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

    def variables(self, table: Nccl, installed: Installed) -> Mapping[str, str]:
        return {"NCCL_HOME": "${nccl}"}

    def config_files(self, table: Nccl) -> Mapping[str, str]:
        lines = [f"{name}={value}\n" for name, value in sorted(table.config.items())]
        return {"/etc/nccl.conf": "".join(lines)} if lines else {}

    def host_variables(self, table: Nccl) -> Mapping[str, str]:
        # NCCL reads the same names from the environment as from its file.
        return table.config

    def selftest(self, table: Nccl, installed: Installed) -> str:
        return _SELFTEST

    def replaced_wheels(self, packages: Iterable[str]) -> Sequence[str]:
        return wheels_among(packages)
