"""Installs local packages as `pip install -e` does, but with their locked build tools."""

import hashlib
import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..compile.python_build import PythonBuild
from ..lib.step import BuildError, snake_case
from ..lib.trees import remove
from ..lib.turns import turn
from ..python.wheels import install_wheel
from .diagnosis import explaining_failure


def user_base(description: dict[str, Any], root: Path) -> Path:
    """A prefix in the user's cache with the editable packages of the project at `root`."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folder = cache / "nixgen/editables" / _short_hash(str(root))
    python = Path(description["python"])
    builds = [
        (package["build"], root / package["path"], folder / "builds" / name)
        for name, package in description["packages"].items()
    ]

    def prefix_for(wheels: Sequence[Path]) -> Path:
        return folder / _short_hash([str(python), [_mtime(wheel) for wheel in wheels]])

    def installed() -> Path | None:
        wheels = [wheel for fields, _, work in builds if (wheel := _last_wheel(fields, work))]
        prefix = prefix_for(wheels)
        return prefix if len(wheels) == len(builds) and (prefix / ".complete").exists() else None

    # The ranks of a job all start at once, on several nodes. One builds, and the rest wait for it.
    while not (prefix := installed()):
        with turn(folder / ".turn", unless=installed) as is_held:
            if is_held and not installed():
                wheels = [
                    _last_wheel(f, work) or _build(f, source, work) for f, source, work in builds
                ]
                prefix = prefix_for(wheels)
                for wheel in wheels:
                    install_wheel(wheel, prefix, python, runs_in=python)
                (prefix / ".complete").touch()
                return prefix
    return prefix


def _last_wheel(fields: dict[str, Any], work: Path) -> Path | None:
    """The last build, unless its inputs or the modules that it put in the source have changed."""
    try:
        built = json.loads((work / "record.json").read_bytes())
    except FileNotFoundError:
        return None
    is_intact = all(_mtime(Path(file)) == stamp for file, stamp in built["modules"].items())
    return Path(built["wheel"]) if built["fields"] == fields and is_intact else None


def _build(fields: dict[str, Any], source: Path, work: Path) -> Path:
    record = work / "record.json"
    print(f"Building {fields['name']} in {source}...", file=sys.stderr, flush=True)
    remove(work)
    work.mkdir(parents=True)
    (work / "source").symlink_to(source)
    before = _modules(source)
    # A recipe's `pre-build` script would change the user's own files.
    arguments = snake_case(fields) | {"source": fields["source"] | {"preBuild": ""}}
    with explaining_failure(fields["name"]) as on_output:
        wheel = PythonBuild(**arguments, on_output=on_output).build(work, editable=True)
    modules = dict(_modules(source).items() - before.items())
    draft = record.with_suffix(".draft")
    draft.write_text(json.dumps({"fields": fields, "wheel": str(wheel), "modules": modules}))
    draft.replace(record)
    return wheel


def _modules(source: Path) -> dict[str, int | None]:
    return {str(file): _mtime(file) for file in source.rglob("*.so")}


def _mtime(file: Path) -> int | None:
    try:
        return file.stat().st_mtime_ns
    except FileNotFoundError:
        return None


def _short_hash(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]


def _project_around(folder: Path) -> Path:
    for candidate in (folder, *folder.parents):
        if (candidate / "nixgen.toml").exists():
            return candidate
    raise BuildError("editable packages need the project's folder. Start from inside it.")


if __name__ == "__main__":
    os.environ.setdefault("TMPDIR", "/tmp")
    try:
        project = _project_around(Path(sys.argv[2]).resolve())
        print(user_base(json.loads(Path(sys.argv[1]).read_bytes()), project))
    except (BuildError, OSError) as error:
        sys.exit(f"error: {error}")
