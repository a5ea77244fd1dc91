"""Which of a folder's files says what its Python packages are."""

import contextlib
import posixpath
from pathlib import Path

from nixgen.errors import InputError, Problems
from nixgen.manifest.model import Python
from nixgen.manifest.python.pyproject import TomlFile
from nixgen.manifest.python.requirements import gather_requirements

PYPROJECT, UV_LOCK, SETUP = "pyproject.toml", "uv.lock", "setup.py"
OF_THE_PROJECT = (UV_LOCK, PYPROJECT, SETUP)
"""These are named by their folder, and the others in `python.requirements`."""

_REQUIREMENTS = "requirements.txt"


def sources_in(root: Path, pyproject: TomlFile) -> list[str]:
    """The best first: a lock, then a file that may include the others, then one with most pins."""
    is_project = bool(
        pyproject.at("project") or pyproject.at("tool", "poetry") or is_workspace(pyproject)
    )
    lists_more = pyproject.at("project", "dependencies") and not _has_only_pins(root, _REQUIREMENTS)
    ranked = [
        *[UV_LOCK] * is_project,
        "pylock.toml",
        *sorted(file.name for file in root.glob("pylock.*.toml") if file.name.count(".") == 2),
        *("environment.yml", "environment.yaml"),
        *[PYPROJECT] * bool(lists_more),
        _REQUIREMENTS,
        PYPROJECT if is_project else SETUP,
    ]
    return [name for name in dict.fromkeys(ranked) if posixpath.isfile(root / name)]


def read_pyproject_if_any(root: Path) -> TomlFile:
    exists = posixpath.isfile(root / PYPROJECT)
    return TomlFile.read(root, PYPROJECT) if exists else TomlFile(PYPROJECT, "", {})


def is_workspace(pyproject: TomlFile) -> bool:
    return pyproject.at("tool", "uv", "workspace") is not None


def _has_only_pins(root: Path, name: str) -> bool:
    with contextlib.suppress(InputError):
        listed = gather_requirements(root, Python(requirements=(name,)), Problems()).packages
        texts = [wanted.text.partition(";")[0] for wanted in listed]
        return bool(texts) and all("==" in text or "@" in text for text in texts)
    return False
