"""Reproducible GPU training images from one TOML manifest, built with Nix."""

__version__ = "0.1.0"
