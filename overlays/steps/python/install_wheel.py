"""Installs a fetched wheel, and proves that each of its members is what the wheel says."""

import io
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from installer.records import RecordEntry
from installer.utils import Scheme, make_file_executable

from ..lib.step import BuildError, original_name, run_step
from ..lib.zips import contents
from .wheels import Destination, Wheel, install_wheel


class _ListedFile(io.BytesIO):
    """A member whose hash is in the wheel's RECORD. As with pip, that hash is passed on."""

    def __init__(self, chunks: Iterator[bytes], record: RecordEntry) -> None:
        super().__init__()
        self.chunks, self.record = chunks, record


class _StrictWheel(Wheel):
    def get_contents(self) -> Iterator[tuple[Any, BinaryIO, bool]]:
        for elements, _, is_executable in super().get_contents():
            record = RecordEntry.from_elements(*elements)
            chunks = contents(self._zipfile, self._zipfile.getinfo(record.path))
            # The installer looks into a script before it writes it.
            is_script = record.path.startswith(f"{self.data_dir}/scripts/")
            stream = io.BytesIO(b"".join(chunks)) if is_script else _ListedFile(chunks, record)
            yield elements, stream, is_executable


class _UnhashedDestination(Destination):
    def write_to_fs(
        self, scheme: Scheme, path: str, stream: BinaryIO, is_executable: bool
    ) -> RecordEntry:
        if not isinstance(stream, _ListedFile):
            return super().write_to_fs(scheme, path, stream, is_executable)
        target = self._path_with_destdir(scheme, path)
        target.parent.mkdir(parents=True, exist_ok=True)
        with target.open("wb") as file:
            size = sum(map(file.write, stream.chunks))
        if is_executable:
            make_file_executable(target)
        return RecordEntry(path, stream.record.hash_, size)


def main(out: Path, wheel: str, interpreter: str) -> None:
    # The installer reads the project's name from the file's, which must not start with a hash.
    named = Path(original_name(wheel))
    named.symlink_to(wheel)
    try:
        install_wheel(
            named, out, Path(interpreter), reader=_StrictWheel, writer=_UnhashedDestination
        )
    except (BuildError, zipfile.BadZipFile) as error:
        raise BuildError(f"{named} cannot be installed: {error}") from error


if __name__ == "__main__":
    run_step(main)
