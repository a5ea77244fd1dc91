"""What a project requires of Python: its requirements files, pyproject.toml and local packages."""
