"""Installing from a path: a source tree, a download, or a wheel that an earlier line built."""

import fnmatch
import posixpath
import re

from attrs import evolve

from nixgen.importers.dockerfile.commands.options import split
from nixgen.importers.dockerfile.extensions import Install, install_tree
from nixgen.importers.dockerfile.requirements import require
from nixgen.importers.dockerfile.sources import name_of
from nixgen.importers.dockerfile.stage import Command, Item, Stage


def install_path(stage: Stage, path: str, extras: list[str], install: Install) -> None:
    step, found = install.command.step, stage.item_at(path)
    folder, file = posixpath.split(path)
    built = [
        item for item in stage.items if item.wheel_folder == folder and _is_wheel_of(file, item)
    ]
    if built and file.endswith((".whl", "*")):
        for item in built:
            _install_tree(stage, item, ".", extras, install)
    elif found and "url" in found[0].origin and not found[0].unpacked:
        found[0].is_package, found[0].kept = True, False
        require(stage, found[0].origin["url"], *found[0].steps, step)
    elif (
        found
        and not re.search(r"\.(whl|gz|zip)$|\*", file)
        and found[0].origin.keys() & {"git", "url", "path"}
    ):
        _install_tree(stage, *found, extras, install)
    else:
        step.leave(f"nixgen knows of no source tree or download at {path}")


def _is_wheel_of(pattern: str, item: Item) -> bool:
    start = re.match(r"[a-z]*", pattern.lower())
    return start is not None and fnmatch.fnmatch(name_of(item), f"{start[0]}*")


def _install_tree(
    stage: Stage, item: Item, inner: str, extras: list[str], install: Install
) -> None:
    if item.wheel:
        # The options of the build are those of the command that made the wheel.
        builder, inner = item.wheel
        item.steps.append(builder.step)
        install = evolve(install, command=evolve(install.command, env=builder.env))
    install_tree(stage, item, inner, extras, install)


def setup_py(stage: Stage, command: Command, folder: str, words: list[str]) -> None:
    if "bdist_wheel" in words:
        output = split(words, "-d --dist-dir").last("-d", "--dist-dir") or f"{folder}/dist"
        build_wheel(stage, command, folder, command.path(output))
    elif "install" in words or "develop" in words:
        options = [word for word in words if word.startswith("--") and word != "--user"]
        install_path(stage, folder, [], Install(command, options, editable="develop" in words))
    else:
        command.step.leave("it builds without installing. Give the package a table of its own.")


def build_wheel(stage: Stage, command: Command, folder: str, output: str) -> None:
    if found := stage.item_at(folder):
        item = found[0]
        # The stage that installs the wheel has other variables.
        switches = {
            k: v for k, v in stage.variables.items() if k.startswith(("DS_BUILD_", "APEX_"))
        }
        item.wheel, item.wheel_folder = (
            (evolve(command, env=switches | command.env), found[1]),
            output,
        )
    else:
        command.step.leave(f"nixgen knows of no source tree at {folder}")
