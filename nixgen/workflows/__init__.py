"""What the commands do. `nixgen.cli` only parses arguments and prints."""
