"""The GitHub Actions workflows, for users and for this repository."""

import re
import subprocess

from nixgen.cli import main
from nixgen.resolve.conda.solver import Conda
from support.projects import REPOSITORY

USERS = REPOSITORY / "examples/github-workflow.yml"


def test_they_pass_actionlint():
    conda = Conda(exclude_newer=None, offline=False)
    prefix = conda.install(conda.solve({"actionlint": ()}).values(), "actionlint")
    workflows = [USERS, *REPOSITORY.glob(".github/workflows/*.yml")]
    subprocess.run([prefix / "bin/actionlint", *workflows], check=True)


def test_the_users_workflow_runs_commands_that_exist():
    calls = re.findall(r"(?:run: |^ +|\()nixgen (\w+)(?: (--\S+))?", USERS.read_text(), re.M)
    assert [command for command, _ in calls] == ["lock", "verify", "push", "verify"]
    for command, option in calls:
        assert option in ["", *(name for one in main.commands[command].params for name in one.opts)]
