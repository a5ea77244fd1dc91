"""The GitHub Actions workflow that is offered to users."""

import re

from nixgen.cli import main
from support.projects import REPOSITORY

USERS = REPOSITORY / "examples/github-workflow.yml"


def test_the_users_workflow_runs_commands_that_exist():
    calls = re.findall(r"(?:run: |^ +|\()nixgen (\w+)(?: (--\S+))?", USERS.read_text(), re.M)
    assert [command for command, _ in calls] == ["lock", "verify", "push", "verify"]
    for command, option in calls:
        assert option in ["", *(name for one in main.commands[command].params for name in one.opts)]
