"""An exported SIF, in Apptainer."""

import os

from nixgen.oci.tools import host_tool
from support.containers import output_of
from support.shipping import SAYS


def test_apptainer_runs_the_sif(ship, tmp_path):
    ship.nixgen("export", "-o", tmp_path / "ship.sif", HOME=tmp_path)
    apptainer = host_tool("apptainer")
    env = {"PATH": f"{apptainer.parent}:{os.environ['PATH']}", "HOME": str(tmp_path)}
    words = [
        "run",
        "--userns",
        "--cwd",
        "/work space",
        "--no-home",
        tmp_path / "ship.sif",
        "in a sif",
    ]
    assert output_of(apptainer, *words, env=env) == f"{SAYS}in a sif"
