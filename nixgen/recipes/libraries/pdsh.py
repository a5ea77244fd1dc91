"""pdsh, which DeepSpeed's launcher needs and conda-forge lacks. `image.ssh` brings it."""

from collections.abc import Mapping

from nixgen.recipes.libraries.base import Installed
from nixgen.recipes.libraries.native import NativeRecipe
from nixgen.recipes.tables import Native

DEFAULT_PDSH = Native(
    url="mirror://debian/pool/main/p/pdsh/pdsh_2.35.orig.tar.gz",
    flags=("--with-ssh", "--without-rsh", "--with-rcmd-rank-list=ssh,exec"),
    license="GPL-2.0-or-later",
)


class PdshRecipe(NativeRecipe):
    name = "pdsh"

    def variables(self, table: Native, installed: Installed) -> Mapping[str, str]:
        return {"PDSH_RCMD_TYPE": "ssh"}
