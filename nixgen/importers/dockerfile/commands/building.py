"""Commands that build the source tree in which they run."""

from attrs import evolve

from nixgen.importers.dockerfile.stage import Command, Stage

_TOOLS = ("make", "cmake", "ninja", "autoreconf", "meson", "configure")


def build(stage: Stage, command: Command) -> None:
    words = command.words
    if "-C" in words[1:-1]:
        at = words.index("-C")
        folder = command.path(words[at + 1])
        command = evolve(command, words=words[:at] + words[at + 2 :], folder=folder)
    tree = stage.item_at(command.folder)
    # A script of the project's own could do anything, but one that came with a download builds it.
    is_script = words[0].startswith(("./", "../")) or words[0].endswith(".sh")
    if not tree or not (command.program in _TOOLS or (is_script and "path" not in tree[0].origin)):
        command.step.leave(f"nixgen does not know what {command.program or words[0]} does here")
    elif tree[0].is_package:
        command.step.leave("it builds inside the source of an installed package. Use `pre-build`.")
    elif "path" in tree[0].origin and tree[0].origin["path"] == ".":
        command.step.leave("it builds in the project's own folder. Give that part a [native.NAME].")
    else:
        tree[0].build.append(command)
