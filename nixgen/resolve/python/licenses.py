"""The licences of the image's Python packages, which uv does not report."""

import email
import hashlib
import tempfile
import tomllib
import zipfile
from collections.abc import Iterable
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from pathlib import Path

from attrs import evolve

from nixgen.host import console
from nixgen.host.files import cache_folder, replace_files
from nixgen.lock.model import PythonLock, PythonPackage, Source
from nixgen.manifest.python.local_requirements import PROJECT_SCHEME
from nixgen.net.download import DownloadError, download_end, download_to
from nixgen.resolve.sources.remote import Sources

# These requests are small, so their time is the wait for each answer. Twice as many new
# connections at once have made a resolver drop lookups.
_AT_ONCE = 16
_END_BYTES = 2_000_000
# Some packages put the licence's whole text in the field for its name.
_LONGEST_NAME = 100


class LicenseLookup(ThreadPoolExecutor):
    """Asks for the licences of wheels in the background, while other things are solved."""

    def __init__(self, previous: PythonLock | None, sources: Sources) -> None:
        super().__init__(_AT_ONCE)
        self._previous, self._sources = previous.packages if previous else {}, sources
        self._asked: dict[str, Future[str | None]] = {}

    def __exit__(self, *_: object) -> None:
        self.shutdown(wait=False, cancel_futures=True)

    def start(self, packages: Iterable[PythonPackage]) -> None:
        """Sources are left for later, as opening one shows progress."""
        wheels = (package for package in packages if package.wheel)
        self._asked = {package.name: self.submit(self._of, package) for package in wheels}

    def added_to(self, lock: PythonLock) -> PythonLock:
        found = {n: self._of(one) for n, one in lock.packages.items() if n not in self._asked}
        if not all(future.done() for future in self._asked.values()):
            with console.working("Reading licences"):
                wait(self._asked.values(), return_when=FIRST_EXCEPTION)
        found |= {name: future.result() for name, future in self._asked.items()}
        packages = {name: evolve(one, license=found[name]) for name, one in lock.packages.items()}
        return evolve(lock, packages=packages)

    def _of(self, package: PythonPackage) -> str | None:
        # The licence of a local or prebuilt wheel was read with the rest of it.
        if package.is_prebuilt or (package.wheel and package.wheel.url.startswith(PROJECT_SCHEME)):
            return package.license
        old = self._previous.get(package.name)
        if old and old.license and (old.wheel, old.source) == (package.wheel, package.source):
            return old.license
        file = package.wheel or package.source
        return _license_of(package, file, self._sources) if file else None


def _license_of(package: PythonPackage, file: Source, sources: Sources) -> str | None:
    # The URL is part of the key, as the file's hash does not cover metadata that is served apart.
    key = repr((file.url, file.sha256, package.subdirectory))
    cached = cache_folder("licenses") / hashlib.sha256(key.encode()).hexdigest()
    if not cached.exists():
        if package.wheel and sources.offline:
            return None
        metadata = wheel_metadata(file, sources) if package.wheel else _of_source(package, sources)
        replace_files({cached: license_in(metadata).encode()})
    return cached.read_text("utf-8") or None


def wheel_metadata(wheel: Source, sources: Sources) -> bytes:
    """Empty if it cannot be had without downloading the whole wheel."""
    with tempfile.TemporaryDirectory() as scratch:
        try:
            path, mark, query = wheel.url.partition("?")
            url = f"{path}.metadata{mark}{query}"
            metadata = download_to(Path(scratch), url, None, sources.logins).read_bytes()
            # Some servers answer any URL with a web page.
            if b"Metadata-Version:" in metadata:
                return metadata
        except DownloadError as error:
            # Not every index serves a wheel's metadata as a file of its own (PEP 658).
            if error.status is None or error.status >= 429:
                raise
        # A zip's index is at its end, and a wheel's metadata just before that.
        end = Path(scratch, "end")
        download_end(wheel.url, min(wheel.size or _END_BYTES, _END_BYTES), end, sources.logins)
        try:
            with zipfile.ZipFile(end) as archive:
                names = (n for n in archive.namelist() if n.endswith(".dist-info/METADATA"))
                return archive.read(min(names, key=len))
        except (zipfile.BadZipFile, OSError, ValueError):
            return b""


def _of_source(package: PythonPackage, sources: Sources) -> bytes:
    assert package.source is not None
    with sources.opened(package.source, ("python",)) as tree:
        folder = tree / (package.subdirectory or "")
        if (folder / "PKG-INFO").exists():
            return (folder / "PKG-INFO").read_bytes()
        if not (folder / "pyproject.toml").exists():
            return b""
        project = tomllib.loads((folder / "pyproject.toml").read_text("utf-8-sig")).get(
            "project", {}
        )
    stated = project.get("license", "")
    fields = [f"Classifier: {line}" for line in project.get("classifiers", [])]
    fields.append(f"License: {stated.get('text', '') if isinstance(stated, dict) else stated}")
    return "\n".join(fields).encode()


def license_in(metadata: bytes) -> str:
    fields = email.message_from_string(metadata.decode(errors="replace"))
    name = fields.get("License-Expression") or fields.get("License", "")
    if 0 < len(name) <= _LONGEST_NAME and "\n" not in name and name != "UNKNOWN":
        return name.strip()
    classified = (line for line in fields.get_all("Classifier", []) if line.startswith("License"))
    return ", ".join(line.rpartition(" :: ")[2] for line in classified)
