"""The kinds of value that a manifest holds, and how each is checked."""
