"""The types of the values in a manifest, and how each is checked."""
