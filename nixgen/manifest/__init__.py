"""The manifest's model, and reading it and the files that it names."""
