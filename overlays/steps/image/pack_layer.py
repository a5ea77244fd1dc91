"""One layer of the direct packer, read from the store itself."""

import os
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from ..lib.step import run_step
from ..lib.trees import entries_below, is_real_directory, link_text
from .blobs import write_layer
from .placement import Selection
from .root_archive import Entry, nodes_of
from .tar import Extent, Node, file, folder, link, read_tar


def main(
    out: Path,
    label: str,
    compression: str,
    entries: list[dict[str, Any]] | None = None,
    archive: str | None = None,
    **selection: Any,
) -> None:
    nodes: Iterable[Node]
    if entries is not None:
        nodes = nodes_of([Entry(**entry) for entry in entries])
    elif archive is not None:
        nodes = read_tar(archive)
    else:
        nodes = Selection(**selection).nodes(_tree_in_store)
    write_layer(out, nodes, label=label, compression=compression, compare_copies=False)


def _tree_in_store(root: str) -> Iterator[Node]:
    below = entries_below(root) if is_real_directory(Path(root)) else ()
    for path in (root, *(entry.path for entry in below)):
        status = os.lstat(path)
        if stat.S_ISLNK(status.st_mode):
            yield link(path, link_text(path))
        elif stat.S_ISDIR(status.st_mode):
            yield folder(path, 0o555)
        else:
            mode = 0o555 if status.st_mode & stat.S_IXUSR else 0o444
            yield file(path, Extent(path, 0, status.st_size), mode)


if __name__ == "__main__":
    run_step(main)
