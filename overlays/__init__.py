"""The Nix builders and their Python build steps, which `nixgen lock` copies into a project."""
