"""Reads `python.project` as `uv sync` would."""
