"""A project's PEP 517 backend. nixgen asks it for metadata when it locks, and builds with it."""

import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pyproject_hooks import BuildBackendHookCaller


def build_system(project: Path) -> dict[str, Any]:
    """The `[build-system]` table, with the defaults that pip applies."""
    file = project / "pyproject.toml"
    document = tomllib.loads(file.read_text("utf-8-sig")) if file.exists() else {}
    defaults = {
        "requires": ["setuptools>=40.8.0", "wheel"],
        "build-backend": "setuptools.build_meta:__legacy__",
    }
    return defaults | dict(document.get("build-system", {}))


def pretending(version: str) -> dict[str, str]:
    """Variables for the backends that take a version from git, whose history no build has."""
    names = (
        *("PBR_VERSION", "PDM_BUILD_SCM_VERSION", "POETRY_DYNAMIC_VERSIONING_BYPASS"),
        *("SETUPTOOLS_SCM_PRETEND_VERSION", "UV_DYNAMIC_VERSIONING_BYPASS"),
    )
    return dict.fromkeys(names, version)


def backend_of(project: Path, python: Path, runner: Callable[..., None]) -> BuildBackendHookCaller:
    table = build_system(project)
    return BuildBackendHookCaller(
        str(project),
        table["build-backend"],
        backend_path=table.get("backend-path"),
        runner=runner,
        python_executable=str(python),
    )
