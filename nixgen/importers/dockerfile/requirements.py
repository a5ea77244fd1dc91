"""Adds Python packages and their indexes to the draft."""

import re
from urllib.parse import unquote

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from nixgen.importers.dockerfile.draft import Entry
from nixgen.importers.dockerfile.ledger import Step
from nixgen.importers.dockerfile.stage import Stage
from nixgen.values import checks

TORCH_PACKAGES = ("torch", "torchvision", "torchaudio", "xformers")


def require(stage: Stage, text: str, *steps: Step, upgrade: bool = False) -> None:
    """Adds a requirement. As with pip, an earlier one stays if it fits, and is replaced if not."""
    try:
        wanted = Requirement(checks.requirement(text))
    except checks.InvalidValueError as error:
        steps[-1].leave(error.cause)
        return
    if not upgrade and keeps_extension(stage, wanted, *steps):
        return
    path = ("python", "packages", wanted.name)
    if entry := stage.draft.entries.get(path):
        earlier = Requirement(entry.value)
        if earlier.marker != wanted.marker:
            steps[-1].leave(f"a marker decides between this and {earlier}. List both by hand.")
            return
        wanted.extras |= earlier.extras
        # One command has to meet all that it names, with -U too.
        if not wanted.url and (not upgrade or steps[-1] in entry.steps):
            if _stays(earlier, wanted, steps[-1]):
                wanted.url, wanted.specifier = earlier.url, earlier.specifier
                steps = (*entry.steps, *steps)
            elif earlier.specifier and not _pin(wanted) and _overlap(earlier, wanted):
                wanted.specifier &= earlier.specifier
                steps = (*entry.steps, *steps)
    forget(stage, wanted.name, keep_package=True)
    stage.draft.entries[path] = Entry(str(wanted), tuple(dict.fromkeys(steps)), listed=True)


def keeps_extension(stage: Stage, wanted: Requirement, *steps: Step) -> bool:
    """Whether an earlier build meets `wanted`, so that pip would not build again."""
    path = ("python", "extensions", wanted.name)
    table = stage.draft.get(*path)
    if table is None or wanted.url:
        return False
    source = f"=={table['version']}" if "version" in table else " @ file:///source"
    if not _stays(Requirement(wanted.name + source), wanted, steps[-1]):
        return False
    extras = sorted({*table.get("extras", []), *wanted.extras})
    stage.draft.update(path, table | ({"extras": extras} if extras else {}), *steps)
    return True


def _stays(earlier: Requirement, wanted: Requirement, step: Step) -> bool:
    if not wanted.specifier:
        return True
    if version := _pin(earlier):
        return _allows(wanted.specifier, version)
    if earlier.url and not _pin(wanted):
        step.differs(f"{wanted.name} stays the earlier source, taken to be {wanted.specifier}")
        return True
    return False


def _pin(wanted: Requirement) -> str | None:
    found = re.search(r"(?:^|,)===?([^*,]+)(?:,|$)", str(wanted.specifier)) or re.search(
        r"/\w+-(\d[^-/]*)-[^/]*\.whl", unquote(wanted.url or "")
    )
    return found[1] if found else None


def _overlap(earlier: Requirement, wanted: Requirement) -> bool:
    """Returns whether some version meets both.

    It is enough to try each bound, a version just above each, and one below all.
    """
    both = earlier.specifier & wanted.specifier
    bounds = ["0", *re.findall(r"\d+(?:\.\d+)*", str(both))]
    return any(_allows(both, bound + above) for bound in bounds for above in ("", ".0.0.1"))


def _allows(specifier: SpecifierSet, version: str) -> bool:
    try:
        return specifier.contains(version, prereleases=True)
    except ValueError:
        return False


def uninstall(stage: Stage, name: str, step: Step) -> None:
    forget(stage, name)
    installed = (
        stage.draft.under("python", key) for key in ("packages", "extensions", "requirements")
    )
    steps = (
        earlier_step
        for entries in installed
        for entry in entries.values()
        for earlier_step in entry.steps
    )
    if any(earlier_step.instruction.keyword == "RUN" for earlier_step in steps):
        stage.draft.add(("python", "exclude"), name, step)
        step.differs("what python.exclude names stays out even if a later package requires it")
    else:
        step.needless("it removes what came with the base image")


def forget(stage: Stage, name: str, keep_package: bool = False) -> None:
    for key in ("extensions", "exclude", *([] if keep_package else ["packages"])):
        stage.draft.remove("python", key, name)


def add_index(stage: Stage, url: str, step: Step, flat: bool = False) -> None:
    index: dict[str, object] = {"url": url} | ({"flat": True} if flat else {})
    if is_torch_index(url):
        # It has old copies of common packages too, which would hide PyPI's.
        index["packages"] = list(TORCH_PACKAGES)
        stage.draft.add(("python", "indexes"), index, step, name="torch")
    else:
        stage.draft.add(("python", "indexes"), index, step, name=url)


def add_torch_index(stage: Stage, cuda: str, step: Step) -> None:
    add_index(stage, f"https://download.pytorch.org/whl/cu{cuda.replace('.', '')}", step)


def is_torch_index(url: str) -> bool:
    return bool(re.match(r"https?://download\.pytorch\.org/", url))
