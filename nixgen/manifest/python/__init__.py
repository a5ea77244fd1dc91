"""Reads a project's Python requirements: requirements files, pyproject.toml and local packages."""
