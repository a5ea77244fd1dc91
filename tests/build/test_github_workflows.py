"""The GitHub Actions workflows, for users and for this repository."""

import subprocess

from nixgen.resolve.conda.solver import Conda
from support.projects import REPOSITORY

USERS = REPOSITORY / "examples/github-workflow.yml"


def test_they_pass_actionlint():
    conda = Conda(exclude_newer=None, offline=False)
    prefix = conda.install(conda.solve({"actionlint": ()}).values(), "actionlint")
    workflows = [USERS, *REPOSITORY.glob(".github/workflows/*.yml")]
    subprocess.run([prefix / "bin/actionlint", *workflows], check=True)
