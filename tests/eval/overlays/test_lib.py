"""The builders' library of Nix functions."""

import json

from support.nixes import NIX_2_8
from support.projects import REPOSITORY


def test_an_override_merges_nothing_into_a_derivation():
    expression = f"""
        let
          lib = import {REPOSITORY}/overlays/lib.nix;
          made = lib.overridable (arguments: {{ inherit (arguments) links archs; }}) {{
            links = {{ mpi.outPath = "m"; nccl = {{ outPath = "old"; check = "old"; }}; }};
            archs.torch = "9.0";
          }};
          changed = made.override {{ links.nccl.outPath = "new"; archs = null; }};
        in
        [ changed.links (changed.links.nccl ? check) changed.archs ]
    """
    result = NIX_2_8.run("eval", "--json", "--impure", "--expr", expression, cwd=REPOSITORY)
    assert json.loads(result.stdout) == [{"mpi": "m", "nccl": "new"}, False, None]
