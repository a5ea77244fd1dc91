"""Drafting a manifest from another tool's files."""
