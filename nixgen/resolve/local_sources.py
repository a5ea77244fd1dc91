"""Whether extensions from a local path still declare what the lock says of them."""

import hashlib
import json
from pathlib import Path

from packaging.utils import canonicalize_name

from nixgen.files import cache_folder, replace_files
from nixgen.lock.model import Declared, PythonPackage
from nixgen.manifest import Project
from nixgen.manifest.model import Extension
from nixgen.resolve.metadata import checked_metadata
from nixgen.worktree import local_files

_DECLARING_FILES = (
    "pyproject.toml",
    "setup.cfg",
    "setup.py",
    "requirements*.txt",
    "requirements/*",
)


def declarations_hold(
    project: Project, packages: dict[str, PythonPackage], *, probing: bool
) -> bool:
    """Requirements that only setup.py knows hold if this machine has asked that very file.

    Without `probing`, such a package gets the benefit of the doubt.
    """
    for name, table in project.manifest.extensions.items():
        if table.path is None:
            continue
        folder = project.root / table.path / table.subdirectory
        static = checked_metadata(folder, ("python", "extensions", name))
        declared = packages[canonicalize_name(name)].declared
        kernels = any(file.endswith(".cu") for file in local_files(project.root, table.path))
        if not declared or (declared.build_system, declared.kernels) != (
            static.build_system,
            kernels,
        ):
            return False
        if static.requires is not None and static.requires != declared.requires:
            return False
        if static.requires is None and probing:
            marker = _marker(folder, table)
            if not marker.exists() or json.loads(marker.read_bytes()) != list(declared.requires):
                return False
    return True


def remember_declarations(project: Project, table: Extension, declared: Declared) -> None:
    marker = _marker(project.root / (table.path or "") / table.subdirectory, table)
    replace_files({marker: json.dumps(declared.requires).encode()})


def _marker(folder: Path, table: Extension) -> Path:
    files = sorted(f for pattern in _DECLARING_FILES for f in folder.glob(pattern) if f.is_file())
    digest = hashlib.sha256(repr(table).encode())
    for file in files:
        digest.update(hashlib.sha256(file.read_bytes()).digest())
    return cache_folder("declarations") / digest.hexdigest()
