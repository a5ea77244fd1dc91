"""This repository's own flake."""

import json

from support.nixes import NIX_2_26
from support.projects import REPOSITORY


def test_the_flakes_template_is_the_starter(clone, project):
    NIX_2_26.run("flake", "init", "--template", clone, cwd=project.root)
    starter = REPOSITORY / "nixgen/starters/cuda/nixgen.toml"
    assert (project.root / "nixgen.toml").read_bytes() == starter.read_bytes()


def test_the_flake_offers_the_builders(clone):
    names = NIX_2_26.run("eval", "--json", f"{clone}#lib", "--apply", "builtins.attrNames").stdout
    assert json.loads(names) == ["flakeOutputs", "makeScope"]
