"""Solving conda-forge packages, and splitting them into prefixes."""
