"""nix/state.json: what `nixgen lock` read and wrote, by which Nix and nixgen notice a change."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from nixgen import lock as lock_file
from nixgen.manifest.requirements import pyproject_of
from nixgen.manifest.text import parse_toml, read_text
from nixgen.project import FILE_NAME as MANIFEST
from nixgen.project import Project

FILE_NAME = "nix/state.json"

_DEPENDENCIES = ("project", "dependencies")
_DECLARATIONS = (_DEPENDENCIES, ("project", "optional-dependencies"), ("build-system", "requires"))


def sha256(content: bytes) -> str:
    """Without carriage returns, which git may add or remove."""
    return hashlib.sha256(content.replace(b"\r", b"")).hexdigest()


def input_files(project: Project) -> dict[str, list[Sequence[str]]]:
    """The files that decide the lock. For a TOML file, the keys of the parts that do."""
    files: dict[str, list[Sequence[str]]] = {MANIFEST: [()]}
    files |= {name: [] for name in project.requirements.files}
    python = project.manifest.python
    if python and python.project:
        files[pyproject_of(python.project)] = [_DEPENDENCIES]
    for extension in project.manifest.extensions.values():
        name = pyproject_of(f"{extension.path}/{extension.subdirectory}")
        if extension.path and (project.root / name).exists():
            files[name] = list(_DECLARATIONS)
    return files


def state_file(project: Project, lock: bytes, generated: Mapping[str, str]) -> bytes:
    inputs = {
        name: _record(project.root, name, keys) for name, keys in input_files(project).items()
    }
    inputs[lock_file.FILE_NAME] = {"sha256": sha256(lock)}
    state = {"inputs": inputs, "generated": generated}
    return f"{json.dumps(state, indent=2, sort_keys=True, default=str)}\n".encode()


def read_state(root: Path) -> tuple[str | None, dict[str, str]]:
    """The hashes of the lock and of the generated files, as `nixgen lock` last left them."""
    try:
        state = json.loads((root / FILE_NAME).read_bytes())
        return state["inputs"][lock_file.FILE_NAME]["sha256"], dict(state["generated"])
    except (OSError, ValueError, KeyError, TypeError):
        return None, {}


def _record(root: Path, name: str, selections: list[Sequence[str]]) -> dict[str, Any]:
    record: dict[str, Any] = {"sha256": sha256((root / name).read_bytes())}
    if selections:
        document = parse_toml(read_text(root, name), name)
        record["selections"] = [{"keys": keys, "value": _at(document, keys)} for keys in selections]
    return record


def _at(table: Any, keys: Sequence[str]) -> Any:
    for key in keys:
        table = table.get(key) if isinstance(table, dict) else None
    return table
