"""The GitHub Actions workflows, for users and for this repository."""

import subprocess

from support.projects import REPOSITORY
from support.tools import conda_programs

USERS = REPOSITORY / "examples/github-workflow.yml"


def test_they_pass_actionlint():
    workflows = [USERS, *REPOSITORY.glob(".github/workflows/*.yml")]
    subprocess.run([conda_programs("actionlint") / "actionlint", *workflows], check=True)
