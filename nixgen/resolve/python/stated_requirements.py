"""What a pinned file says that it requires, read without running any of its code."""

import email
import hashlib
import json
import zipfile

from packaging.requirements import InvalidRequirement, Requirement

from nixgen.errors import NixgenError
from nixgen.host.files import cache_folder, replace_files
from nixgen.lock.local_wheels import local_path
from nixgen.lock.model import PythonPackage, Source
from nixgen.manifest.python.metadata import checked_metadata, published_requirements
from nixgen.net.download import download
from nixgen.resolve.python.file_choice import FileChooser
from nixgen.resolve.python.licenses import wheel_metadata
from nixgen.resolve.sources.remote import Sources


def stated_requirements(package: PythonPackage, files: FileChooser) -> tuple[str, ...]:
    """With those of its extras, under their markers."""
    key = repr(("requires", package.wheel, package.source, package.subdirectory))
    cached = cache_folder("probes") / hashlib.sha256(key.encode()).hexdigest()
    if not cached.exists():
        found = (
            _of_wheel(package.wheel, files) if package.wheel else _of_source(package, files.sources)
        )
        replace_files({cached: json.dumps(list(filter(_is_valid, found))).encode()})
    return tuple(json.loads(cached.read_bytes()))


def _of_wheel(wheel: Source, files: FileChooser) -> list[str]:
    sources, path = files.sources, local_path(wheel)
    metadata = b"" if sources.offline or path else wheel_metadata(wheel, sources)
    if not metadata:
        file = (
            files.local_wheels.root / path
            if path
            else download(wheel.url, wheel.sha256, offline=sources.offline, logins=sources.logins)
        )
        try:
            with zipfile.ZipFile(file) as archive:
                names = (n for n in archive.namelist() if n.endswith(".dist-info/METADATA"))
                metadata = archive.read(min(names, key=len))
        except (zipfile.BadZipFile, ValueError):
            raise NixgenError(f"{wheel.url} is not a wheel", "Choose another version.") from None
    return email.message_from_string(metadata.decode(errors="replace")).get_all("Requires-Dist", [])


def _of_source(package: PythonPackage, sources: Sources) -> list[str]:
    assert package.source is not None
    with sources.opened(package.source, ("python",)) as tree:
        folder = tree / (package.subdirectory or "")
        static = checked_metadata(folder, ("python",)).requires
        return list((published_requirements(folder) or ()) if static is None else static)


def _is_valid(text: str) -> bool:
    """Old wheels have requirements that today's grammar rejects."""
    try:
        Requirement(text)
    except InvalidRequirement:
        return False
    return True
