"""Unpacking source archives. nixgen runs this when it locks too, so both see the same tree."""

import sys
import zipfile
from pathlib import Path

from .step import BuildError

# Debian 12's Python lacks the filter that keeps an archive inside its folder.
if sys.hexversion >= 0x030B0400:
    import tarfile
else:
    from backports import tarfile  # type: ignore[import-not-found, no-redef]


def unpack(archive: Path, folder: Path) -> Path:
    """Unpacks `archive` in `folder`, and returns its top folder if it has exactly one."""
    try:
        if tarfile.is_tarfile(archive):
            with tarfile.open(archive) as tar:
                tar.extractall(folder, filter="data")
        else:
            with zipfile.ZipFile(archive) as zipped:
                for member in zipped.infolist():
                    path = Path(zipped.extract(member, folder))
                    if member.external_attr >> 16 & 0o100:
                        path.chmod(0o755)
    except (tarfile.TarError, zipfile.BadZipFile, EOFError) as error:
        raise BuildError(f"cannot unpack {archive.name} as tar or zip: {error}") from error
    entries = list(folder.iterdir())
    return entries[0] if len(entries) == 1 and entries[0].is_dir() else folder
