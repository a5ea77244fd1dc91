"""How much room files take, in the two units that quotas count."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from stat import S_ISDIR

from attrs import frozen

from nixgen.host.units import size_in_words

_BLOCK = 512


@frozen
class Usage:
    size: int = 0
    files: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(self.size + other.size, self.files + other.files)

    def __sub__(self, other: "Usage") -> "Usage":
        return Usage(self.size - other.size, self.files - other.files)

    def __str__(self) -> str:
        return f"{size_in_words(self.size)} in {self.files:,} file{'s' * (self.files != 1)}"


def freed_by_removing(paths: Iterable[Path], *, spare_links: int = 0) -> Usage:
    """Leaves out the files that more than `spare_links` hard links from elsewhere would keep."""
    size = files = 0
    seen: Counter[tuple[int, int]] = Counter()
    for status in (status for path in paths for status in _statuses(path)):
        if status.st_nlink > 1 and not S_ISDIR(status.st_mode):
            seen[status.st_dev, status.st_ino] += 1
            if seen[status.st_dev, status.st_ino] != status.st_nlink - spare_links:
                continue
        size, files = size + status.st_blocks * _BLOCK, files + 1
    return Usage(size, files)


def _statuses(path: Path | os.DirEntry[str]) -> Iterator[os.stat_result]:
    with suppress(FileNotFoundError, PermissionError):
        yield (status := path.stat(follow_symlinks=False))
        if S_ISDIR(status.st_mode):
            for entry in list(os.scandir(path)):
                yield from _statuses(entry)
