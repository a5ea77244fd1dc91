"""The places where a manifest takes an address, and a secret to put there."""

BASE = 'name = "a"\nimage.builder = "direct"\nimage.devel = false\n'
TOKEN = "Tok5f0c9e7a41d3b268"


def uses_of(url):
    return [
        f'image.files."/f".url = "{url}"',
        f'image.files."/f".git = "{url}"',
        f'python.indexes = ["{url}"]',
        f'python.packages = ["x @ {url}"]',
        f'python.overrides = ["x @ git+{url}"]',
    ]
