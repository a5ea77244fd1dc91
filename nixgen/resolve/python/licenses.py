"""The licences of the image's Python packages, which uv does not report."""

import email
import hashlib
import tempfile
import tomllib
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from attrs import evolve

from nixgen.host import console
from nixgen.host.files import cache_folder, replace_files
from nixgen.lock.model import PythonPackage, Source
from nixgen.net.download import AT_ONCE, DownloadError, download_end, download_to
from nixgen.resolve.sources.remote import Sources

_END_BYTES = 2_000_000
# Some packages put the licence's whole text in the field for its name.
_LONGEST_NAME = 100


def with_licenses(
    packages: dict[str, PythonPackage], previous: dict[str, PythonPackage], sources: Sources
) -> dict[str, PythonPackage]:
    def licensed(package: PythonPackage) -> PythonPackage:
        old = previous.get(package.name)
        if old and old.license and (old.wheel, old.source) == (package.wheel, package.source):
            return evolve(package, license=old.license)
        file = package.wheel or package.source
        return evolve(package, license=_license_of(package, file, sources) if file else None)

    # Sources are read here and not in the threads, as opening one shows progress.
    found = {name: licensed(package) for name, package in packages.items() if not package.wheel}
    wheels = [package for package in packages.values() if package.wheel]
    with console.working("Reading licences"), ThreadPoolExecutor(AT_ONCE) as pool:
        found |= {package.name: package for package in pool.map(licensed, wheels)}
    return {name: found[name] for name in packages}


def _license_of(package: PythonPackage, file: Source, sources: Sources) -> str | None:
    # The URL is part of the key, as the file's hash does not cover metadata that is served apart.
    key = repr((file.url, file.sha256, package.subdirectory))
    cached = cache_folder("licenses") / hashlib.sha256(key.encode()).hexdigest()
    if not cached.exists():
        if package.wheel and sources.offline:
            return None
        metadata = _of_wheel(file, sources) if package.wheel else _of_source(package, sources)
        replace_files({cached: license_in(metadata).encode()})
    return cached.read_text("utf-8") or None


def _of_wheel(wheel: Source, sources: Sources) -> bytes:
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
