"""Times what no builder of examples/pytorch can avoid: downloading, inflating and hashing."""

import hashlib
import os
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.measuring import EXAMPLE, Figures, scratch_folder
from nixgen.lock.file import read_lock
from nixgen.lock.model import Source
from nixgen.net.download import AT_ONCE, FROM_THE_ENVIRONMENT, download_to
from nixgen.overlays.steps.lib.zips import contents


def floor() -> Figures:
    lock = read_lock(EXAMPLE)
    assert lock is not None
    sources = list({source.sha256: source for source in lock.sources()}.values())
    with scratch_folder() as folder:

        def download(source: Source) -> Path:
            return download_to(folder, source.url, source.sha256, FROM_THE_ENVIRONMENT)

        start = time.monotonic()
        with ThreadPoolExecutor(AT_ONCE) as pool:
            files = list(pool.map(download, sources))
        downloaded = time.monotonic()
        wheels = [f for f, s in zip(files, sources, strict=True) if s.url.endswith(".whl")]
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            list(pool.map(_inflate_and_hash, sorted(wheels, key=lambda f: -f.stat().st_size)))
        return {"download": downloaded - start, "all": time.monotonic() - start}


def _inflate_and_hash(wheel: Path) -> None:
    digest = hashlib.sha256()
    with zipfile.ZipFile(wheel) as archive:
        for member in archive.infolist():
            for chunk in contents(archive, member):
                digest.update(chunk)
