"""Where Python is in an image."""

from pathlib import Path

IMAGE_PREFIX = Path("/nix/python")
"""Every Python package's layer has its files below this, so the runtime joins them.

It is in /nix because clusters mount their own folders over /opt and /usr/local.
"""

PACKAGE_LIST = IMAGE_PREFIX / "share/nixgen/packages.json"
"""The store path behind each `.dist-info` folder, and under "" the one behind all other files.

The hashes are in upper case, so that Nix does not take them for references.
"""
