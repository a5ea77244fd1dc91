"""The lock: its model, its file, whether it is stale, and what changed in it."""
