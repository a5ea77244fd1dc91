"""Empty wheels that carry a package's metadata, so that uv neither fetches nor builds it."""

import hashlib
import zipfile
from collections.abc import Iterable
from pathlib import Path

from nixgen.lock.model import PythonPackage


def stub_requirement(
    folder: Path, package: PythonPackage, requires: Iterable[str], extras: Iterable[str] = ()
) -> str:
    """Writes the wheel below `folder`, and returns a requirement for it."""
    stem = f"{package.name.replace('-', '_')}-{package.version}"
    fields = ["Metadata-Version: 2.1", f"Name: {package.name}", f"Version: {package.version}"]
    fields += [f"Provides-Extra: {extra}" for extra in extras]
    fields += [f"Requires-Dist: {requirement}" for requirement in requires]
    metadata = "\n".join(fields) + "\n"
    # uv caches a file's metadata by its path, so other metadata gets another path.
    wheel = folder / hashlib.sha256(metadata.encode()).hexdigest()[:8] / f"{stem}-py3-none-any.whl"
    wheel.parent.mkdir(exist_ok=True)
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr(f"{stem}.dist-info/METADATA", metadata)
        archive.writestr(f"{stem}.dist-info/WHEEL", "Wheel-Version: 1.0\n")
        archive.writestr(f"{stem}.dist-info/RECORD", "")
    return f"{package.name} @ {wheel.as_uri()}"
