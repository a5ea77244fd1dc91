"""Commands that add and change users."""

from nixgen.importers.dockerfile.commands.options import split
from nixgen.importers.dockerfile.stage import Command, Stage

_WITH_VALUE = (
    "-u --uid -g --gid -G --groups -s --shell -d --home --home-dir -c --comment --gecos --ingroup"
)


def add_user(stage: Stage, command: Command) -> None:
    arguments = split(command.arguments, _WITH_VALUE)
    if len(arguments.operands) != 1:
        command.step.leave("the image's user is in no other group than its own")
        return
    name, uid = arguments.operands[0], arguments.last("-u", "--uid") or ""
    stage.accounts[name] = (int(uid) if uid.isdecimal() else None, [command.step])
    if arguments.has("-G", "--groups"):
        command.step.differs("the image's user is in no other group than its own")
    if arguments.last("-d", "--home", "--home-dir") not in (None, f"/home/{name}"):
        command.step.differs(f"the user's home is /home/{name}")


def change_user(_stage: Stage, command: Command) -> None:
    command.step.leave("image.user has a name and a uid, and is in no other group than its own")
