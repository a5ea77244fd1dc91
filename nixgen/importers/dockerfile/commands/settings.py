"""Commands that write text to files, such as the settings of ssh, NCCL, OpenMPI and the shell."""

import re

from nixgen.importers.dockerfile.commands import apt
from nixgen.importers.dockerfile.commands.options import split
from nixgen.importers.dockerfile.ledger import Step
from nixgen.importers.dockerfile.stage import Command, Item, Stage
from nixgen.importers.dockerfile.variables import export
from nixgen.importers.dockerfile.words import Expander

_NEEDLESS_PLACES = {
    r"/etc/apt/.*|/usr/share/keyrings/.*": apt.OWN_SOURCES,
    r"/etc/ld\.so\.conf.*": "nixgen writes the loader's cache",
    r".*/bin/mpirun(\.real)?": "the image's mpirun runs as root with no wrapper",
    r"/etc/pam\.d/sshd": "the image's sshd does not use PAM",
}
_SSH_CONFIG = re.compile(r"/etc/ssh/ssh(d?)_config.*|.*/\.ssh/config")
# A setting and its new value, in the replacement of a `sed`, or with the name in its pattern.
_SSH_EDIT = re.compile(r"([A-Z][a-z]+[A-Z]\w+|Port)\b.*(?:\\1|\b\1) *([\w./-]+?)\W?g?$")


def is_ssh_config(place: str) -> bool:
    return bool(_SSH_CONFIG.fullmatch(place))


def is_needless(place: str, step: Step) -> bool:
    reasons = [why for pattern, why in _NEEDLESS_PLACES.items() if re.fullmatch(pattern, place)]
    if reasons:
        step.needless(reasons[0])
    return bool(reasons)


def write(stage: Stage, place: str, text: str, appends: bool, step: Step) -> None:
    lines = [line.strip() for line in text.splitlines() if line.strip() and line.strip()[0] != "#"]
    earlier = next((item for item in reversed(stage.items) if item.place == place), None)
    if is_ssh_config(place):
        for line in lines:
            _set_ssh(stage, place, *[*line.split(maxsplit=1), ""][:2], step=step)
    elif place == "/etc/nccl.conf" or place.endswith("mca-params.conf"):
        table = ("nccl", "config") if place == "/etc/nccl.conf" else ("openmpi", "mca")
        for name, _, value in (line.partition("=") for line in lines):
            stage.draft.set((*table, name.strip()), value.strip(), step)
    elif re.search(r"/(\.bashrc|bash\.bashrc|\.?profile|profile\.d/.*)$", place):
        for line in lines:
            _add_to_profile(stage, line, step)
    elif place.startswith("/etc/sudo"):
        step.leave(apt.NO_SUDO)
    elif earlier and "text" in earlier.origin and appends:
        earlier.origin = {"text": earlier.origin["text"] + text}
        earlier.steps.append(step)
    elif appends and (stage.item_at(place) or place.startswith("/etc/")):
        step.leave(f"image.files cannot add to {place}, only replace it")
    else:
        stage.items.append(Item(place, {"text": text}, [step]))


def _add_to_profile(stage: Stage, line: str, step: Step) -> None:
    if variable := re.fullmatch(r"export (\w+)=(.*)", line):
        expander = Expander({"HOME": stage.home} | stage.env, stage.budget, folder="/")
        name, value = variable[1], expander.word(variable[2])
        if name.endswith("PATH"):
            # Later lines add to it.
            stage.env[name] = value
        export(stage, name, value, step)
        step.differs("it is set for every process, not for interactive shells alone")
    elif re.search(r"\bactivate\b|conda\.sh", line):
        step.needless("the image has one Python, on PATH")
    else:
        step.leave("only a profile's `export` is carried over. Add the file to image.files.")


def _set_ssh(stage: Stage, place: str, name: str, value: str, *, step: Step) -> None:
    side = "server-config" if "sshd" in place else "client-config"
    if re.search(r"(?i)password|PermitRootLogin|PermitEmpty", name) and value == "yes":
        step.leave("no password is carried over, so sshd takes keys alone")
    elif name.lower() == "port" and value.isdecimal() and not stage.in_ssh_block:
        stage.draft.update(("image", "ssh", "port"), int(value), step)
    elif (name, value) == ("Host", "*"):
        stage.in_ssh_block = False
        step.needless("settings hold for every host anyway")
    elif name.lower() in ("host", "match") or stage.in_ssh_block:
        stage.in_ssh_block = True
        step.leave(f"write this block, with its settings, in image.ssh.{side}")
    else:
        stage.draft.update(("image", "ssh", side, name), value, step)


def sed(stage: Stage, command: Command) -> None:
    step, arguments = command.step, split([w for w in command.arguments if w[:2] != "-i"], "-e")
    scripts = arguments.values("-e") or arguments.operands[:1]
    files = [command.path(name) for name in arguments.operands[0 if arguments.has("-e") else 1 :]]
    found = stage.item_at(files[0]) if len(files) == 1 else None
    if files and all(is_needless(file, step) for file in files):
        return
    if len(files) == 1 and is_ssh_config(files[0]):
        for script in scripts:
            if setting := _SSH_EDIT.search(script):
                _set_ssh(stage, files[0], setting[1], setting[2], step=step)
            else:
                step.leave("nixgen cannot tell what this sets. Write it in [image.ssh].")
    elif (
        found
        and found[1] != "."
        and not found[0].is_package
        and command.path(command.words[-1]) == files[0]
    ):
        found[0].edits.append(command)
    else:
        step.leave("it edits a file that nixgen does not build from")
