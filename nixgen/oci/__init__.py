"""Reading finished images, in a folder or a registry, and describing them."""
