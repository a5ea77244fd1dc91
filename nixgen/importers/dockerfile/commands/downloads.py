"""git, wget and curl, the unpacking of what they fetch, and well-known installers."""

import posixpath
import re
from fnmatch import fnmatch

from packaging.version import Version

from nixgen.importers.dockerfile.commands import apt
from nixgen.importers.dockerfile.commands.options import split
from nixgen.importers.dockerfile.commands.pip import ONE_PYTHON
from nixgen.importers.dockerfile.sources import name_of
from nixgen.importers.dockerfile.stage import Command, Item, Stage, absolute
from nixgen.stack import efa

_CONDA_INSTALLER = r"(?i:(mini|ana)conda\d?|(mini|mamba)forge\d?)-[^/]*\.sh"
_NEEDLESS = {
    rf"{_CONDA_INSTALLER}|get-pip\.py|astral\.sh/uv/|micro\.mamba\.pm": ONE_PYTHON,
    r"keyring\S*\.deb|\.(pub|gpg|asc|pin)( |$)": apt.OWN_SOURCES,
}
_LFS_FILTER = """\
[filter "lfs"]
clean = git-lfs clean -- %f
smudge = git-lfs smudge -- %f
process = git-lfs filter-process
required = true
"""
_WITH_VALUE = {
    "wget": "-O --output-document -P --directory-prefix -t --tries -T --timeout -o --header",
    "curl": "-o --output --retry --retry-delay --connect-timeout -H --header --proto",
}


def why_needless(download: str) -> str | None:
    return next((why for pattern, why in _NEEDLESS.items() if re.search(pattern, download)), None)


def git(stage: Stage, command: Command) -> None:
    arguments = split(command.arguments, "-C -c -b -B --branch --depth -j --jobs --filter")
    step, folder = command.step, command.path(arguments.last("-C") or ".")
    found = stage.item_at(folder)
    checkout = found[0] if found and "git" in found[0].origin else None
    match arguments.operands:
        case ["clone", address, *named]:
            name = (
                named[0] if named else posixpath.basename(address.rstrip("/")).removesuffix(".git")
            )
            branch = arguments.last("-b", "--branch")
            origin = {"git": address} | ({"rev": branch} if branch else {})
            stage.items.append(Item(absolute(name, folder), origin, [step]))
        case ["fetch", "origin", revision] if checkout:
            remote, _, local = revision.partition(":")
            checkout.fetched = checkout.fetched | {"FETCH_HEAD": remote, local: remote}
            checkout.steps.append(step)
        case ["checkout" | "switch" | "reset", name] if checkout and not {"--", "."} & {
            *command.words
        }:
            revision = checkout.fetched.get(name, re.sub("^(origin|tags)/", "", name))
            checkout.origin = checkout.origin | {"rev": revision}
            checkout.steps.append(step)
        case (
            ["submodule", "update" | "init" | "sync", *_] | ["fetch" | "pull"] | ["fetch", "origin"]
        ) if checkout:
            checkout.steps.append(step)
        case ["lfs", "install"]:
            stage.items.append(Item(f"{stage.home}/.gitconfig", {"text": _LFS_FILTER}, [step]))
        case ["log" | "status" | "rev-parse" | "describe", *_]:
            step.needless("it only prints or checks")
        case _:
            step.leave("nixgen follows only a clone and its checkout")


def download(stage: Stage, command: Command) -> Item | None:
    arguments = split(command.arguments, _WITH_VALUE[command.program])
    if len(arguments.operands) != 1:
        command.step.leave("nixgen follows a download of one address only")
        return None
    address = arguments.operands[0]
    named = arguments.last(
        *(("-O", "--output-document") if command.program == "wget" else ("-o", "--output"))
    )
    folder = command.path(arguments.last("-P", "--directory-prefix") or ".")
    place = command.output or absolute(named or posixpath.basename(address), folder)
    item = Item(place, {"url": address}, [command.step])
    stage.items.append(item)
    if why_needless(address) == apt.OWN_SOURCES:
        stage.discard(place, apt.OWN_SOURCES)
    return item


def unpack(stage: Stage, command: Command) -> None:
    files = [command.path(word.rpartition("=")[2]) for word in command.arguments]
    downloads = (item for item in stage.items if "url" in item.origin and not item.unpacked)
    archives = [item for item in downloads if any(fnmatch(item.place, file) for file in files)]
    if not archives:
        command.step.leave("nixgen knows of no download by this name")
    elif command.program == "gunzip":
        archives[-1].place = archives[-1].place.removesuffix(".gz")
        archives[-1].steps.append(command.step)
    else:
        _unpack(archives[-1], command)


def unpack_stream(stage: Stage, first: Command, tar: Command) -> None:
    if reason := why_needless(" ".join(first.words)):
        first.step.needless(reason)
        return
    if first.program in _WITH_VALUE:
        archive = download(stage, first)
    else:
        found = stage.item_at(first.path(first.words[-1]))
        archive = found[0] if found and "url" in found[0].origin else None
    if archive:
        _unpack(archive, tar)
    else:
        first.step.leave("nixgen knows of no download by this name")


def _unpack(archive: Item, command: Command) -> None:
    arguments = split(command.arguments, "-C --directory -d -f --file --strip-components")
    archive.place = command.path(arguments.last("-C", "--directory", "-d") or ".")
    archive.top = None if arguments.has("--strip-components") else name_of(archive)
    archive.unpacked = True
    archive.steps.append(command.step)


def run_installer(stage: Stage, script: Item, command: Command) -> bool:
    if not re.search(_CONDA_INSTALLER, script.origin.get("url", "")):
        return False
    if prefix := split(command.arguments, "-p").last("-p"):
        stage.python_folders += (command.path(prefix),)
    stage.discard(script.place, ONE_PYTHON, command.step)
    if python := re.search(r"-py(3)(\d+)_", script.origin["url"]):
        stage.draft.set(("python", "version"), f"{python[1]}.{python[2]}", command.step)
    return True


def efa_installer(stage: Stage, command: Command) -> None:
    step, found = command.step, stage.item_at(command.path(command.words[0]))
    address = found[0].origin.get("url", "") if found else ""
    named = re.search(r"-(\d+\.\d+\.\d+|latest)\.tar", address)
    if not (found and named and name_of(found[0]) == "aws-efa-installer"):
        step.leave("nixgen cannot tell which release of the installer this is. Write [efa].")
        return
    stage.items.remove(found[0])
    known = sorted(efa.INSTALLERS, key=Version)
    if named[1] == "latest":
        version, step.floating = known[-1], "the EFA installer (latest)"
        step.differs(f"`latest` is taken as {version}. An older stack needs the one of its time.")
    else:
        version = next((v for v in reversed(known) if Version(v) <= Version(named[1])), known[0])
        if version != named[1]:
            step.leave(f"nixgen does not know what installer {named[1]} holds, and took {version}")
    stage.draft.set(("efa", "installer"), version, *found[0].steps, step)
    if "--minimal" not in command.words:
        apt.use_openmpi(stage, step)
        step.differs(f"the installer's OpenMPI becomes {apt.OPENMPI}, unless another is built")
