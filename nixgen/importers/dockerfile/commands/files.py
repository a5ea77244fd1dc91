"""Commands that make, move and remove files."""

import glob
import posixpath
import re

from nixgen.importers.dockerfile import globs, secrets
from nixgen.importers.dockerfile.commands import settings
from nixgen.importers.dockerfile.commands.options import split
from nixgen.importers.dockerfile.ledger import Step
from nixgen.importers.dockerfile.stage import Command, Item, Stage, absolute, is_within
from nixgen.importers.dockerfile.words import UNKNOWN
from nixgen.manifest import skeleton
from nixgen.manifest.skeleton import CA_BUNDLE

_ELSEWHERE = "it arranges files that nixgen installs and finds elsewhere"
_OWN_FOLDER = re.compile(r"(/var)?/run/sshd|.*/\.(ssh|conda)|/etc/apt/.*")


def _paths(command: Command, with_value: str = "") -> list[str]:
    return list(map(command.path, split(command.arguments, with_value).operands))


def mkdir(stage: Stage, command: Command) -> None:
    command.step.needless("nixgen makes the folders that its files and builds need")
    for place in _paths(command, "-m --mode"):
        holder = stage.item_at(place)
        is_scratch = is_within(place, "/tmp") or (holder and "path" not in holder[0].origin)
        if not (place in skeleton.FOLDERS or _OWN_FOLDER.fullmatch(place) or is_scratch):
            item = Item(place, {"directory": True}, [command.step])
            if stage.user != "root":
                item.attributes["owner"] = stage.user
            stage.items.append(item)


def touch(stage: Stage, command: Command) -> None:
    for place in _paths(command):
        if not (stage.item_at(place) or settings.is_needless(place, command.step)):
            stage.items.append(Item(place, {"text": ""}, [command.step]))


def remove(stage: Stage, command: Command) -> None:
    command.step.needless("it tidies up what a Nix image never holds")
    for pattern in _paths(command):
        if re.search(r"/(site|dist)-packages/(?!.*(__pycache__|\.pyc))", pattern):
            command.step.leave("an installed package cannot be edited. See python.exclude.")
        if UNKNOWN in pattern or re.search(r"\{.*,", pattern):
            command.step.leave("nixgen cannot tell which files this removes")
            continue
        for item in stage.items:
            for rest in globs.remainders(pattern, item.place, shell=True):
                if not rest:
                    item.kept = False
                elif item.kept and stage.is_tree(item):
                    # The shell's `*` skips hidden files, but `*` in `exclude` does not.
                    _exclude(item, re.sub(r"(?<![^/])\*+(?![^/])", "[!.]*", rest), command.step)


def _exclude(tree: Item, inner: str, step: Step) -> None:
    tree.attributes["exclude"] = [*tree.attributes.get("exclude", []), f"/{inner}"]
    tree.steps.append(step)


def move_or_copy(stage: Stage, command: Command) -> None:
    step, arguments = command.step, split(command.arguments, "-t --target-directory")
    folders = arguments.values("-t", "--target-directory")
    if len(names := [*arguments.operands, *folders]) < 2:
        step.leave("nixgen cannot tell its source from its destination")
        return
    target = command.path(names[-1])
    into_folder = folders or names[2:] or names[-1].endswith("/") or stage.is_folder(target)
    for name in names[:-1]:
        source = command.path(name)
        keeps_name = into_folder and not (posixpath.basename(name) == "." or arguments.has("-T"))
        place = absolute(posixpath.basename(source), target) if keeps_name else target
        if not secrets.is_secret_file(place) and (items := _taken(stage, source, command)):
            stage.budget.spend(copies=len(items))
            around = stage.item_at(posixpath.dirname(place))
            if around and not around[0].build:
                around[0].arrivals += (step,)
            for item in items:
                below = item.place.removeprefix(source) if item.top is None else ""
                item.place, item.top = absolute(f"{place}/{below}"), None
                item.steps.append(step)
            stage.items += items
        elif settings.is_ssh_config(place) or re.search(r"\.ssh/authorized_keys$", place):
            step.needless("nixgen writes ssh's configuration, and its sshd makes keys as it starts")
        elif source == CA_BUNDLE:
            stage.items.append(Item(place, {"link": source}, [step]))
        elif not settings.is_needless(source, step) and not settings.is_needless(place, step):
            step.leave(
                f"image.files cannot take {source}, only whole trees and the project's files"
            )


def _taken(stage: Stage, source: str, command: Command) -> list[Item]:
    """Returns the items at or below `source`. For `mv`, also removes them from the stage."""
    moves = command.program == "mv"
    holder, inner = stage.item_at(source) or (None, ".")
    whole = [
        item
        for item in stage.items
        if (item.kept and is_within(item.place, source)) or (item is holder and inner == ".")
    ]
    parts = []
    if holder and inner != ".":
        if (part := _part(stage, holder, source, inner)) is None:
            return []
        parts = [part]
        if moves:
            _exclude(holder, glob.escape(inner), command.step)
    if moves:
        stage.items = [item for item in stage.items if item not in whole]
    return parts + [item if moves else item.copy(kept=True) for item in whole]


def _part(stage: Stage, tree: Item, source: str, inner: str) -> Item | None:
    if local := stage.local_path(source):
        origin = {"path": local}
    elif "git" in tree.origin and not (tree.build or tree.wheel or re.search(r"[*?\[]", inner)):
        origin = tree.origin | {
            "subdirectory": posixpath.join(tree.origin.get("subdirectory", ""), inner)
        }
    else:
        return None
    if secrets.is_secret_file(source):
        return None
    edits = [edit for edit in tree.edits if is_within(edit.path(edit.words[-1]), source)]
    part = Item(source, origin, [*tree.steps], edits=edits)
    part.attributes = {k: v for k, v in tree.attributes.items() if k in ("owner", "mode")}
    patterns = [p if "/" in p else f"**/{p}" for p in tree.attributes.get("exclude", [])]
    if stage.is_tree(part) and (excluded := globs.excludes_below(patterns, inner)):
        part.attributes["exclude"] = excluded
    return part


def link(stage: Stage, command: Command) -> None:
    operands = split(command.arguments).operands
    if len(operands) not in (1, 2):
        command.step.leave("nixgen follows only a link to one file")
        return
    target, place = operands[0], command.path(operands[-1] if operands[1:] else ".")
    if stage.is_folder(place):
        place = absolute(posixpath.basename(target), place)
    resolved = absolute(target, posixpath.dirname(place))
    found = stage.item_at(resolved)
    if is_within(resolved, "/usr/share/zoneinfo") or (found and not stage.is_replaced(resolved)):
        stage.items.append(Item(place, {"link": target}, [command.step]))
    elif stage.is_replaced(resolved):
        command.step.needless(_ELSEWHERE)
    else:
        command.step.leave(f"the image would have nothing at {resolved}")


def change_attributes(stage: Stage, command: Command) -> None:
    step = command.step
    value, *names = [word for word in command.arguments if not word.startswith("-")] or [""]
    key, value = (
        ("mode", _mode(value)) if command.program == "chmod" else ("owner", value.partition(":")[0])
    )
    step.needless("the image's own files and folders have their owners and modes")
    for path in map(command.path, names):
        covered = (i for i in stage.items if globs.covers(path, i.place, shell=True))
        items = [i for i in covered if i.place.count("/") == path.count("/") and not i.unpacked]
        if "-R" in command.words:
            items += [item for item in stage.items if is_within(item.place, path)]
        if not items and (local := stage.local_path(path)) and (stage.root / local).is_file():
            items = [Item(path, {"path": local}, [])]
            stage.items += items
        if not items and key == "owner" and path == stage.folder != "/":
            items = [Item(path, {"directory": True}, [])]
            stage.items += items
        is_own = path in skeleton.FOLDERS or re.fullmatch(r"/home/[^/]+|.*/\.ssh(/.*)?", path)
        if items and value:
            for item in items:
                item.attributes[key] = value
                item.steps.append(step)
        elif not (is_own or stage.is_replaced(path) or settings.is_needless(path, step)):
            step.leave(f"nixgen cannot give {path} this {key}")


def _mode(text: str) -> str:
    if re.fullmatch(r"[0-7]{3,4}", text):
        return text
    return "755" if re.fullmatch(r"[ugoa]*\+r?x", text) else "777" if text.endswith("a+rwx") else ""
