"""Decides which of a project's files the build uses. Every command goes through this package.

Under a path that the manifest names, a file is selected if git tracks it or, outside git, if no
.gitignore matches it. `exclude` then removes files in both cases. overlays/local-files.nix
implements the same rule for a plain `nix build`.
"""
