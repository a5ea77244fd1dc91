"""Adds a uv project's build settings to an extension's table."""

import re
from pathlib import Path

from attrs import evolve
from packaging.utils import canonicalize_name

from nixgen.manifest.python.build_settings import build_settings_for
from nixgen.manifest.python.requirements import Requirements
from nixgen.recipes.tables import Extension

_USUAL_TOOLS = (
    *("torch", "numpy", "setuptools", "wheel", "packaging", "psutil"),
    *("ninja", "cmake", "cython", "pybind11"),
)
_IMPORTED = re.compile(r"^\s*(?:import|from)\s+(\w+)", re.MULTILINE)


def with_project_settings(
    asked: Requirements, name: str, table: Extension, folder: Path
) -> Extension:
    """Without isolation, uv would offer a build all of the project's packages.

    Then a change to any would compile it again. So it gets the usual tools among them, and those
    that its setup.py imports.
    """
    settings = build_settings_for(name, asked.builds)
    if not settings.is_isolated:
        setup = folder / "setup.py"
        code = setup.read_text("utf-8", "replace") if setup.is_file() else ""
        wanted = {*_USUAL_TOOLS, *map(canonicalize_name, _IMPORTED.findall(code))} - {name}
        offered = {*asked.locked, *(one.name for one in asked.packages)}
        settings = evolve(settings, requires=(*settings.requires, *sorted(wanted & offered)))
    return settings.added_to(table)
