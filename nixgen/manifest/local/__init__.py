"""Which of a project's files count, and what they hold. Every command asks here.

Under a path that the manifest names: in git, the tracked files; outside it, all that no .gitignore
names; and in both, less `exclude`. overlays/local-files.nix has the same rule, for `nix build`.
"""
