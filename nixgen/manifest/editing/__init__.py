"""Changes the text of a manifest, and leaves every other character of it as it was."""
