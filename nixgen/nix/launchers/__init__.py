"""Scripts that start a command with a relocated store at /nix. They import no other package."""
