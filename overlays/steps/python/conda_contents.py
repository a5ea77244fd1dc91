"""The list that each installed conda package keeps of its own files."""

from pathlib import Path
from typing import TypedDict

FOLDER = Path("share/nixgen/conda")
"""Holds `NAME.json`, in the Python prefix."""


class Contents(TypedDict):
    store_name: str
    files: list[str]
    """Relative to the prefix, without bytecode."""
    naming_prefix: list[str]
    """The files that have the prefix written in them."""
