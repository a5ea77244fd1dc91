"""Which store paths a layer takes, and where their files go in the image."""

import os
import stat
import tarfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypedDict

from ..python.place import IMAGE_PREFIX
from .tar import Node


class PythonPackage(TypedDict):
    path: str
    wheel: str | None


@dataclass(frozen=True)
class Selection:
    paths: list[str] = field(default_factory=list)
    """Store paths that keep their place."""
    packages: list[PythonPackage] = field(default_factory=list)
    """Store paths whose files go in the Python prefix. The earlier of two files wins."""
    referenced_except: list[str] | None = None
    """If given, the layer takes all that the exported closures refer to, except these paths."""

    @property
    def store_paths(self) -> list[str]:
        return [*self._kept, *(package["path"] for package in self.packages)]

    def nodes(self, tree_of: Callable[[str], Iterable[Node]]) -> Iterator[Node]:
        for path in self._kept:
            yield from tree_of(path)
        for package in self.packages:
            for node in tree_of(package["path"]):
                yield replace(
                    node,
                    path=f"{IMAGE_PREFIX}{node.path.removeprefix(package['path'])}",
                    # As pip would leave them, and so that any user can unpack the next layer.
                    mode=node.mode if node.kind == tarfile.SYMTYPE else node.mode | stat.S_IWUSR,
                    wheel=package["wheel"],
                )

    @property
    def _kept(self) -> list[str]:
        if self.referenced_except is None:
            return self.paths
        return sorted(set(_referenced()).difference(self.referenced_except))


def _referenced() -> Iterator[str]:
    """A graph has, for each path: the path, its deriver, a count, and that many references."""
    for graph in Path(os.environ["NIX_BUILD_TOP"]).glob("closure-*"):
        lines = iter(graph.read_text().splitlines())
        for path in lines:
            _deriver, count = next(lines), int(next(lines))
            yield from {next(lines) for _ in range(count)} - {path}
