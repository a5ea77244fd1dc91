"""pip's constraints files, whose lines become python.constraints."""

import re

from nixgen.errors import Problems
from nixgen.importers.dockerfile.stage import Command, Stage
from nixgen.manifest.model import Python
from nixgen.manifest.python.requirements import gather_requirements


def constrain(stage: Stage, command: Command, name: str) -> None:
    step, path = command.step, command.path(name)
    found, local = stage.item_at(path), stage.local_path(path)
    if found and "text" in found[0].origin:
        lines = re.sub(r"(^|\s)#.*", "", found[0].origin["text"]).splitlines()
        texts = [line.strip() for line in lines if line.strip()]
    elif found and local:
        problems = Problems()
        read = gather_requirements(stage.root, Python(requirements=(local,)), problems)
        texts = [wanted.text for wanted in [*read.packages, *read.constraints]]
        for problem in problems.found:
            step.leave(f"{local}: {problem.cause}")
        if read.indexes or read.default_index:
            step.leave(f"list the indexes of {local} in python.indexes")
    else:
        step.leave(f"nixgen cannot read {name}. List its lines in python.constraints.")
        return
    for edit in found[0].edits:
        if edit.path(edit.words[-1]) == path:
            edit.step.leave(f"{name} is read without this edit")
    for text in texts:
        stage.draft.add(("python", "constraints"), text, *found[0].steps, step)
        step.differs("python.constraints holds for all packages, not for this command's alone")
