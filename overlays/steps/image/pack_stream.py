"""One layer, with the names, modes and contents in the Docker archive that dockerTools writes."""

import json
import shutil
import subprocess
import tarfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO, Any

from ..lib.step import BuildError, clean_environment, run_step
from .blobs import write_layer
from .placement import Selection
from .tar import Extent, Node, absolute, from_header

# The stream has an order of its own, so the files that are wanted wait here.
_SPOOL = "spool"
_BUFFER = 1 << 20


def main(out: Path, label: str, compression: str, stream: str, **selection: Any) -> None:
    """Without a `selection` of store paths, the layer takes all that is in the stream."""
    nodes: Iterable[Node]
    if selection:
        chosen = Selection(**selection)
        trees: dict[str, list[Node]] = {path: [] for path in chosen.store_paths}
        for node in _nodes_in(stream, lambda path: _store_path_of(path) in trees):
            trees[_store_path_of(node.path)].append(node)
        if missing := [path for path, tree in trees.items() if not tree]:
            raise BuildError(f"{stream} did not send {missing[0]}")
        nodes = chosen.nodes(trees.__getitem__)
    else:
        nodes = list(_nodes_in(stream, lambda _: True))
    write_layer(out, nodes, label=label, compression=compression, compare_copies=True)


def _store_path_of(path: str) -> str:
    return "/".join(path.split("/")[:4])


def _nodes_in(stream: str, is_wanted: Callable[[str], bool]) -> Iterator[Node]:
    with Path(_SPOOL).open("wb") as spool:
        for layer in _layers_of(stream):
            with tarfile.open(fileobj=layer, mode="r|", bufsize=1 << 16) as headers:
                for header in headers:
                    if is_wanted(absolute(header.name)):
                        yield from_header(header, Extent(_SPOOL, spool.tell(), header.size))
                        if header.isfile() and (content := headers.extractfile(header)):
                            shutil.copyfileobj(content, spool, _BUFFER)


def _layers_of(stream: str) -> Iterator[IO[bytes]]:
    # nixpkgs' programs have a glibc of their own, which must not load this one's locales.
    kept = ("TMPDIR", "HOME", "PYTHONDONTWRITEBYTECODE")
    env = {name: clean_environment()[name] for name in kept}
    seen: list[str] = []
    listed = None
    with subprocess.Popen([stream], stdout=subprocess.PIPE, env=env, pipesize=_BUFFER) as script:
        try:
            with tarfile.open(fileobj=script.stdout, mode="r|", bufsize=1 << 16) as archive:
                for member in archive:
                    content = archive.extractfile(member)
                    if content and member.name.endswith("/layer.tar"):
                        yield content
                        seen.append(member.name)
                    elif content and member.name == "manifest.json":
                        listed = json.load(content)[0]["Layers"]
        except tarfile.TarError as error:
            raise BuildError(f"{stream} wrote no whole archive: {error}") from error
        script.communicate()
    if script.returncode:
        raise BuildError(f"{stream} ended with status {script.returncode}")
    if listed != seen:
        raise BuildError(f"{stream} sent the layers {seen}, but its manifest lists {listed}")


if __name__ == "__main__":
    run_step(main)
