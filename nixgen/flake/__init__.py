"""The generated flake: rendering it, writing it, and staging the files that it reads."""
