"""Translates each command of a RUN into changes to the draft."""

import codecs
import re
from collections.abc import Callable

from attrs import evolve

from nixgen.importers.dockerfile import secrets
from nixgen.importers.dockerfile.commands import (
    accounts,
    apt,
    building,
    conda,
    downloads,
    files,
    pip,
    python,
    settings,
)
from nixgen.importers.dockerfile.stage import Command, Stage
from nixgen.importers.dockerfile.words import UNKNOWN

_HANDLERS: dict[str, Callable[[Stage, Command], object]] = {
    "apt|apt-get": apt.apt,
    "conda|mamba|micromamba": conda.conda,
    r"pip[\d.]*": pip.pip,
    r"python[\d.]*": python.python,
    "uv": python.uv,
    "virtualenv": python.make_environment,
    "git": downloads.git,
    "wget|curl": downloads.download,
    "tar|unzip|gunzip": downloads.unpack,
    r"efa_installer\.sh": downloads.efa_installer,
    "mkdir": files.mkdir,
    "rm|rmdir": files.remove,
    "mv|cp": files.move_or_copy,
    "ln": files.link,
    "chmod|chown": files.change_attributes,
    "touch": files.touch,
    "sed": settings.sed,
    "useradd|adduser": accounts.add_user,
    "usermod": accounts.change_user,
}
# Matched against the start of the whole command.
_NEEDLESS = {
    r"apt-key|add-apt-repository|apt-mark|dpkg -i \S*keyring\S*|gpg .*--dearmor": apt.OWN_SOURCES,
    "ldconfig": "nixgen writes the loader's cache",
    r"update-alternatives .*(python|pip|gcc|g\+\+)\S*": "the image has one Python and one GCC",
    "update-ca-certificates": "the image has the usual certificates",
    "ssh-keygen": "the image's sshd makes its keys when it starts",
    "groupadd|addgroup": "the image's user gets a group of its own",
    r"(source|\.) \S*(activate|conda\.sh|bashrc)": "the image has one Python, on PATH",
    "chsh": "every user's shell is bash",
    r"echo|printf|ls|cat|pwd|which|env|ldd|ompi_info|nvidia-smi|sha\d+sum|grep|sync|hash"
    r"|command -v|type|\S+ (--version|-V)": "it only prints or checks",
}


def interpret(stage: Stage, pipeline: list[Command]) -> None:
    commands = [_unwrapped(command) for command in pipeline]
    step, last = commands[0].step, commands[-1]
    words = [word for command in commands for word in [*command.words, *command.env.values()]]
    if any(
        secrets.without_credentials(word) != word for command in pipeline for word in command.words
    ):
        step.differs("the login is taken out of the address. nixgen reads ~/.netrc.")
    if secrets.holds_secret(" ".join([*words, commands[0].input or ""])):
        step.leave(secrets.REASON)
    elif last.output or last.program == "tee":
        _write(stage, commands)
    elif len(commands) > 1:
        _pipe(stage, commands)
    elif reason := _why_needless(last):
        step.needless(reason)
    elif any(UNKNOWN in word for word in words) and last.program != "rm":
        step.leave("it uses the output of another program")
    else:
        _run(stage, last)


def _unwrapped(command: Command) -> Command:
    """Strips wrapper programs that only start another, and the logins in URLs."""
    words, env = list(map(secrets.without_credentials, command.words)), dict(command.env)
    while words[1:] and words[0] in (
        "sudo",
        "env",
        "time",
        "exec",
        "bash",
        "sh",
        "/bin/bash",
        "/bin/sh",
    ):
        words.pop(0)
        while words[1:] and (setting := re.fullmatch(r"(?s)-\w+|(\w+)=(.*)", words[0])):
            env |= {setting[1]: setting[2]} if setting[1] else {}
            words.pop(0)
    env = {name: secrets.without_credentials(value) for name, value in env.items()}
    return evolve(command, words=words or ["true"], env=env)


def _why_needless(command: Command) -> str | None:
    text = " ".join([command.program or command.words[0], *command.arguments])
    return next(
        (why for start, why in _NEEDLESS.items() if re.match(rf"({start})( |$)", text)), None
    )


def _run(stage: Stage, command: Command) -> None:
    for programs, handler in _HANDLERS.items():
        if re.fullmatch(programs, command.program):
            handler(stage, command)
            return
    script = stage.item_at(command.path(command.words[0]))
    if not (script and downloads.run_installer(stage, script[0], command)):
        building.build(stage, command)


def _pipe(stage: Stage, commands: list[Command]) -> None:
    first, last = commands[0], commands[-1]
    if first.program == "yes":
        interpret(stage, commands[1:])
    elif last.program == "tar":
        downloads.unpack_stream(stage, first, last)
    elif reason := downloads.why_needless(" ".join(first.words)) or _why_needless(last):
        first.step.needless(reason)
        if not (_why_needless(first) or first.program in ("wget", "curl", "dpkg")):
            _run(stage, first)
    else:
        first.step.leave("nixgen does not follow this pipe")


def _write(stage: Stage, commands: list[Command]) -> None:
    first, last = commands[0], commands[-1]
    place, appends = last.output or "", last.appends
    if last.program == "tee":
        place, appends = last.path(last.words[-1]), "-a" in last.words
        commands = commands[:-1]
    if settings.is_needless(place, first.step):
        return
    is_given = first.program in ("echo", "printf") or first.input is not None
    if is_given and secrets.is_named_for_secret(place):
        first.step.leave(secrets.REASON)
        return
    text = _printed(first) if len(commands) <= 1 else None
    if text is not None and UNKNOWN not in text:
        settings.write(stage, place, text, appends, first.step)
    elif first.program in ("curl", "wget") and len(commands) == 1:
        downloads.download(stage, evolve(first, output=place))
    elif first.program == "cat" and settings.is_ssh_config(first.path(first.words[-1])):
        first.step.needless("nixgen writes ssh's configuration anew")
    elif first.program not in ("echo", "printf", "cat") and place.endswith(".log"):
        _run(stage, first)
    else:
        first.step.leave(f"what it writes to {place} is the output of a program")


def _printed(command: Command) -> str | None:
    def unescaped(text: str) -> str:
        return re.sub(r"\\[nt\\]", lambda found: codecs.decode(found[0], "unicode_escape"), text)

    match [command.program, *command.arguments]:
        case ["echo", "-n" | "-ne" | "-en", *words]:
            return unescaped(" ".join(words))
        case ["echo", "-e", *words] | ["echo", *words]:
            # The echo of Debian's /bin/sh reads escapes without -e.
            return unescaped(" ".join(words)) + "\n"
        case ["printf", text] if "%" not in text:
            return unescaped(text)
        case ["printf", "%s\\n", *lines]:
            return "".join(f"{line}\n" for line in lines)
        case ["cat"] | ["cat", "-"] | ["tee", *_]:
            return command.input
    return None
