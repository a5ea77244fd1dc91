"""From a checked project to its lock. This is slow to import, and most commands do without."""
