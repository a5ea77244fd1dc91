"""Programs that nixgen runs on this host: the host's own, or else conda-forge's, by hash."""

import asyncio
import hashlib
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from nixgen.download import download
from nixgen.files import cache_folder, exclusive
from nixgen.lock import pinned_tools
from nixgen.lock.model import Source


def host_tool(program: str) -> Path:
    if found := shutil.which(program):
        return Path(found)
    packages = pinned_tools()[program]
    pins = hashlib.sha256(" ".join(package.sha256 for package in packages).encode()).hexdigest()
    prefix = cache_folder(f"tools/{program}-{pins[:16]}")
    with exclusive(prefix):
        if not (prefix / ".complete").exists():
            asyncio.run(_install(packages, prefix))
            (prefix / ".complete").touch()
    return prefix / "bin" / program


async def _install(packages: Sequence[Source], prefix: Path) -> None:
    import rattler

    with tempfile.TemporaryDirectory() as scratch:
        records = []
        for package in packages:
            # rattler reads a package's name and format from those of its file.
            named = Path(scratch, package.url.rpartition("/")[2])
            shutil.copy(download(package.url, package.sha256), named)
            records.append(await rattler.RepoDataRecord.from_package_archive(named))
        await rattler.install(records, prefix, cache_folder("conda-packages"), show_progress=False)
