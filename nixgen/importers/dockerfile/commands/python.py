"""The `python` and `uv` commands."""

import posixpath
import re

from nixgen.importers.dockerfile.commands.options import split
from nixgen.importers.dockerfile.commands.pip import ONE_PYTHON, pip
from nixgen.importers.dockerfile.commands.source_installs import setup_py
from nixgen.importers.dockerfile.stage import Command, Stage


def python(stage: Stage, command: Command) -> None:
    match command.arguments:
        case ["-m", "pip", *_]:
            pip(stage, command.after("pip"))
        case ["-m", "uv", *_]:
            uv(stage, command.after("uv"))
        case ["-m", "venv" | "virtualenv" as module, *_]:
            make_environment(stage, command.after(module))
        case ["-m", "ensurepip", *_]:
            command.step.needless(ONE_PYTHON)
        case [script, *_] if script.endswith("get-pip.py"):
            stage.discard(command.path(script), ONE_PYTHON, command.step)
        case [script, *rest] if posixpath.basename(script) == "setup.py":
            setup_py(stage, command, posixpath.dirname(command.path(script)), rest)
        case ["-c", code] if re.fullmatch(
            r"(\s*((from [\w.]+ )?import [\w., ]+|print\([^;]*\));?)+\s*", code
        ):
            command.step.needless("it only prints or checks")
        case _:
            command.step.leave("it runs a Python program")


def uv(stage: Stage, command: Command) -> None:
    match command.arguments:
        case ["pip", *_]:
            pip(stage, command.after("pip"))
        case ["venv", *_]:
            make_environment(stage, command.after("venv"))
        case ["python", "install", version]:
            stage.draft.set(("python", "version"), version, command.step)
        case ["cache", *_]:
            command.step.needless("the image holds no cache")
        case ["sync", *_] if local := stage.local_path(command.path("pyproject.toml")):
            stage.draft.update(("python", "project"), posixpath.dirname(local) or ".", command.step)
            command.step.differs(
                "only [project]'s dependencies count: no uv.lock, extras or groups"
            )
        case _:
            command.step.leave("nixgen does not know what uv does here")


def make_environment(stage: Stage, command: Command) -> None:
    arguments = split(command.arguments, "-p --python")
    stage.python_folders += tuple(map(command.path, arguments.operands))
    command.step.needless(ONE_PYTHON)
    if version := re.search(r"3\.\d+(\.\d+)?$", arguments.last("-p", "--python") or ""):
        stage.draft.set(("python", "version"), version[0], command.step)
