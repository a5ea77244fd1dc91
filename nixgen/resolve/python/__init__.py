"""Resolving Python packages with uv, and planning the builds of those that come as source."""
