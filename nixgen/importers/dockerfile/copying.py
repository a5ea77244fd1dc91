"""COPY, ADD and bind mounts: from the project's folder, an address or another stage."""

import glob
import posixpath
import re
from collections.abc import Iterator, Mapping

from nixgen.importers.dockerfile import globs, secrets
from nixgen.importers.dockerfile.ledger import Step
from nixgen.importers.dockerfile.stage import Item, Stage, absolute, install_prefixes, is_within
from nixgen.importers.dockerfile.words import Expander
from nixgen.manifest.rules import is_own_file

_ARCHIVE = re.compile(r"\.(tar(\.\w+)?|tgz)$")


def copy(stage: Stage, other: Stage | None, step: Step, expander: Expander) -> None:
    """`other` is the stage that `--from` names."""
    instruction = step.instruction
    listed = instruction.exec_form
    words = list(map(expander.word, listed)) if listed else expander.words(instruction.value)
    if len(words) < 2:
        step.leave("it needs a source and a destination")
        return
    *sources, target = words
    place = absolute(target, stage.folder)
    is_folder = target.endswith(("/", ".")) or len(sources) > 1 or stage.is_folder(place)
    items: list[Item] = []
    for source in sources:
        if other:
            items += _from_stage(stage, other, absolute(source), place, is_folder, step)
        elif image := "".join(instruction.flag("from")):
            if re.search(r"/uvx?$", source):
                step.needless("nixgen installs Python packages itself")
            else:
                step.leave(f"nixgen cannot take files from the image {image}")
        else:
            items += _from_outside(stage, source, place, is_folder, step, expander)
    for item in items:
        for name, value in instruction.flags:
            value = expander.word(value)
            if name in ("chown", "chmod"):
                item.attributes["owner" if name == "chown" else "mode"] = value.partition(":")[0]
            elif name == "exclude":
                item.attributes["exclude"] = [*item.attributes.get("exclude", []), value]
            elif name not in ("from", "link"):
                step.leave(f"the manifest has nothing like --{name}")
    stage.items += items


def mount(stage: Stage, other: Stage | None, options: Mapping[str, str]) -> list[Item]:
    target = options.get("target") or options.get("dst") or options.get("destination")
    if options.get("type", "bind") != "bind" or not target:
        return []
    source = absolute(options.get("source") or options.get("src") or "/")
    place = absolute(target, stage.folder)
    if other:
        items = list(_moved(other, source, place, is_folder=False))
    else:
        items = [] if "from" in options else [Item(place, {"path": source[1:] or "."}, [])]
    stage.items += items
    return items


def _from_outside(
    stage: Stage, source: str, place: str, is_folder: bool, step: Step, expander: Expander
) -> Iterator[Item]:
    def inside(name: str) -> str:
        return absolute(posixpath.basename(name), place) if is_folder else place

    heredocs = {heredoc.name: heredoc for heredoc in step.instruction.heredocs}
    if heredoc := source.startswith("<<") and heredocs.get(source.lstrip("<-")):
        text = expander.quoted(heredoc.body, escapable="$") if heredoc.expands else heredoc.body
        yield Item(inside(heredoc.name), {"text": text}, [step])
    elif repository := re.fullmatch(r"((?:\w+://|git@)\S+\.git)(?:#(.+))?", source):
        origin = {"git": secrets.without_credentials(repository[1]), "rev": repository[2]}
        yield Item(place, {key: value for key, value in origin.items() if value}, [step])
    elif "://" in source:
        yield Item(
            inside(source.partition("?")[0]), {"url": secrets.without_credentials(source)}, [step]
        )
    elif step.instruction.keyword == "ADD" and _ARCHIVE.search(source):
        step.leave("image.files does not unpack archives")
    else:
        pattern = absolute(source)[1:] or "."
        names = sorted(glob.glob(pattern, root_dir=stage.root, include_hidden=True))  # noqa: PTH207
        if not names:
            step.leave(f"there is no {pattern} in the project's folder")
        elif all(_is_ignored(stage, name) for name in names):
            step.leave(f".dockerignore leaves out {pattern}")
        for name in names:
            is_tree = (stage.root / name).is_dir()
            yield from _local(stage, name, place if is_tree else inside(name), step)


def _is_ignored(stage: Stage, name: str) -> bool:
    return globs.is_ignored(stage.ignored, name, (stage.root / name).is_dir())


def _is_secret(stage: Stage, name: str) -> bool:
    is_file = (stage.root / name).is_file()
    return secrets.is_named_for_secret(name) if is_file else secrets.is_secret_file(name)


def _local(stage: Stage, name: str, place: str, step: Step) -> Iterator[Item]:
    if _is_ignored(stage, name):
        return
    local = stage.root / name
    earlier = next((i for i in stage.items if i.place == place and "path" in i.origin), None)
    if name != (shown := name.encode(errors="replace").decode()):
        step.leave(f"the name of {shown} is not UTF-8")
    elif _is_secret(stage, name):
        step.leave(f"{name}: {secrets.REASON}")
    elif local.is_dir() and (place == "/" or (earlier and earlier.origin["path"] != name)):
        # A destination has only one source, so a second tree is added entry by entry.
        for child in sorted(local.iterdir()):
            inner = posixpath.normpath(f"{name}/{child.name}")
            if child.name != ".git" and not is_own_file(inner):
                yield from _local(stage, inner, absolute(child.name, place), step)
    else:
        excluded = list(_excluded(stage, name, step)) if local.is_dir() else []
        yield Item(
            place, {"path": name}, [step], attributes={"exclude": excluded} if excluded else {}
        )


def _excluded(stage: Stage, folder: str, step: Step) -> Iterator[str]:
    """Yields the `exclude` of `folder`: .dockerignore's rules, and secret files directly in it."""
    rules: list[str] = []
    for rule in stage.ignored:
        rests = globs.remainders(rule.removeprefix("!").strip(), folder)
        if rule[0] != "!":
            rules.append(f"{folder}/*" if "" in rests else rule)
        elif "" in rests:
            rules.clear()
        elif rests:
            step.leave("`exclude` has nothing like the `!` in .dockerignore, so it leaves out more")
    yield from globs.excludes_below(rules, folder)
    for child in sorted((stage.root / folder).iterdir()):
        if _is_secret(stage, f"{folder}/{child.name}"):
            step.differs(f"{child.name} is left out: {secrets.REASON}")
            yield f"/{child.name}"


def _from_stage(
    stage: Stage, other: Stage, source: str, place: str, is_folder: bool, step: Step
) -> list[Item]:
    items = [
        item.copy(steps=[*item.steps, step]) for item in _moved(other, source, place, is_folder)
    ]
    stage.budget.spend(copies=len(items))
    has_python = other.is_python(source) or source in ("/", "/usr", "/usr/local", "/root/.local")
    packages = other.draft.under("python") if has_python else {}
    for path, entry in packages.items():
        stage.draft.entries[path] = entry.with_step(step)
    if packages and source not in ("/", "/usr", "/usr/local"):
        stage.python_folders += (place,)
    if packages or any(item.build or item.wheel for item in items):
        _take_toolkit(stage, other)
    if not (items or packages):
        step.leave(f"nixgen cannot tell what that stage has at {source}")
    return items


def _take_toolkit(stage: Stage, other: Stage) -> None:
    for path, entry in other.draft.under("cuda").items():
        stage.draft.entries.setdefault(path, entry)


def _moved(other: Stage, source: str, place: str, is_folder: bool) -> Iterator[Item]:
    """Returns the items at `source` in the stage `other`, relocated to `place`."""
    holder = other.item_at(posixpath.dirname(source)) or other.item_at(source)
    for item in other.items:
        wheels = item.wheel_folder
        prefixes = install_prefixes(item) or (["/usr/local"] if item.build else [])
        if wheels and (is_within(wheels, source) or posixpath.dirname(source) == wheels):
            is_whole = is_within(item.place, source)
            below = posixpath.relpath(wheels, source) if is_within(wheels, source) else "."
            at = absolute(posixpath.relpath(item.place, source), place) if is_whole else item.place
            yield item.copy(
                place=at, kept=is_whole and item.kept, wheel_folder=absolute(below, place)
            )
        elif item.kept and is_within(item.place, source):
            is_file = (
                "text" in item.origin or "url" in item.origin or "." in posixpath.basename(source)
            )
            keeps_name = item.place == source and is_folder and is_file and not item.unpacked
            below = posixpath.relpath(
                item.place, posixpath.dirname(source) if keeps_name else source
            )
            yield item.copy(place=absolute(below, place))
        elif any(is_within(p, source) or is_within(source, p) for p in prefixes) or (
            holder and holder[0] is item and (item.build or item.wheel)
        ):
            yield item.copy(kept=False)
    if (local := other.local_path(source)) and holder and holder[0].place != source:
        keeps_name = is_folder and (other.root / local).is_file()
        at = absolute(posixpath.basename(source), place) if keeps_name else place
        yield Item(at, {"path": local}, [*holder[0].steps])
