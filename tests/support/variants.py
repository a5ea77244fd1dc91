"""A project with a development and a serving variant, and its packages on loopback."""

import json
import tomllib

from support.images import Image
from support.locks import image_in
from support.nixes import NIX_2_8

MANIFEST = """
    name = "family"

    [python]
    indexes = ["{index}"]
    packages = ["torch", "tracker"]
    extensions.mine.path = "mine"

    [image]
    builder = "direct"
    env.ROLE = "train"

    [variants.dev]
    python.packages = ["notebook"]
    python.extensions.probe.path = "probe"
    image.env.ROLE = "dev"
    image.files."/notes" = "notes"

    [variants.serve]
    image.devel = false
    image.env.ROLE = "serve"
    without = ["python.packages.tracker"]
"""
BUILD_SYSTEM = '[build-system]\nrequires = ["flit-core"]\nbuild-backend = "flit_core.buildapi"\n'
FOUND = (
    "import os; from importlib.util import find_spec;"
    "print(os.environ['ROLE'], *filter(find_spec, ['mine', 'notebook', 'probe', 'tracker']))"
)
"""Python code that prints what `EXPECTED` has for the variant that it runs in."""
EXPECTED = {
    "default": "train mine tracker",
    "dev": "dev mine notebook probe tracker",
    "serve": "serve mine",
}


def with_variants(project, server):
    """`notebook` brings small packages, and one that the default has only to build with."""
    plugins = [f"plugin{number}" for number in range(6)]
    needs = {"torch": ["nvidia-small"], "notebook": [*plugins, "flit-core"]}
    for name in ("torch", "nvidia-small", "tracker", "notebook", *plugins):
        index = server.add_wheel(name, "2.8.0", needs.get(name, ()), {f"{name}.py": ""})
    files = {"notes/a.txt": "for developers"}
    for name in ("mine", "probe"):
        about = f'[project]\nname = "{name}"\nversion = "1"\ndescription = ""\n'
        files |= {f"{name}/pyproject.toml": BUILD_SYSTEM + about, f"{name}/{name}.py": ""}
    return project.write(MANIFEST.format(index=index), files)


def images(project):
    """Each variant's part of the lock."""
    document = tomllib.loads((project.root / "nixgen.lock").read_text())
    return {name: image_in(document, name) for name in document["variants"]}


def image_paths(project, nix=NIX_2_8):
    """Where each variant's image is or would be."""
    function = "builtins.mapAttrs (_: outputs: outputs.default.outPath)"
    listed = nix.run("eval", "--json", ".#variants", "--apply", function, cwd=project.root)
    return json.loads(listed.stdout)


def image_of(project, variant):
    link = "result" if variant == "default" else f"result-{variant}"
    return Image((project.root / link).resolve())
