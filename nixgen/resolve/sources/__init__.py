"""Pinning git revisions and archives, and opening them."""
