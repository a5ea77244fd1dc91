"""Finds files that would differ in a fresh clone because of this checkout's git settings."""

import os
import shutil
import tempfile
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from attrs import frozen

from nixgen.manifest.local.git import EXECUTABLE, LINK, Repository
from nixgen.manifest.local.selection import Selection
from nixgen.overlays.steps.lib.trees import link_text

_NO_SETTINGS = {
    "GIT_ATTR_NOSYSTEM": "1",
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_PARAMETERS": "",
    "GIT_CONFIG_COUNT": "0",
    "HOME": os.devnull,
    "XDG_CONFIG_HOME": os.devnull,
}
_CONVERTING_ATTRIBUTES = ("filter", "ident", "working-tree-encoding")


@frozen
class Converted:
    name: str
    setting: str
    """The git setting or attribute that makes the working copy differ."""
    file: Path
    """A copy of the file as a fresh clone would have it."""


def converted_files(
    selection: Selection, with_crlf: Collection[str], scratch: Path
) -> Iterator[Converted]:
    """Yields the selected files that would differ in a clone. `with_crlf` lists those with CRLF."""
    names_by_repository: dict[str | None, list[str]] = {"": selection.files}
    if selection.nested:
        names_by_repository = {}
        for name in selection.files:
            names_by_repository.setdefault(selection.repository_key_of(name), []).append(name)
    for folder, repository in selection.repositories.items():
        names = [name for name in names_by_repository.get(folder, ()) if name in selection.modes]
        modes = {name.removeprefix(folder): selection.modes[name] for name in names}
        suspects = _mode_mismatches(repository, modes)
        suspects |= {n: "core.autocrlf" for n in modes if folder + n in with_crlf}
        for name, attributes in repository.attributes(modes).items():
            active = {key: value for key, value in attributes.items() if value != "unset"}
            if active.get("filter") == "lfs":
                # A clone has the real file behind the LFS pointer, as this checkout does.
                suspects.pop(name, None)
            elif converting := [key for key in _CONVERTING_ATTRIBUTES if key in active]:
                suspects[name] = f"the attribute {converting[0]}"
            elif active.get("eol") == "crlf":
                suspects[name] = "the attribute eol"
        if suspects:
            clone = _check_out_fresh(
                repository, list(suspects), Path(tempfile.mkdtemp(dir=scratch))
            )
            for name, setting in suspects.items():
                if _comparable(clone / name) != _comparable(repository.folder / name):
                    yield Converted(folder + name, setting, clone / name)


def _mode_mismatches(repository: Repository, modes: dict[str, str]) -> dict[str, str]:
    """Finds files whose mode differs from the index, each with the setting that causes it."""
    found = {}
    if not repository.is_enabled("core.fileMode"):
        for name, mode in modes.items():
            is_executable = bool((repository.folder / name).lstat().st_mode & 0o100)
            if mode != LINK and is_executable != (mode == EXECUTABLE):
                found[name] = "core.fileMode"
    links = (name for name, mode in modes.items() if mode == LINK)
    return found | {n: "core.symlinks" for n in links if not (repository.folder / n).is_symlink()}


def _check_out_fresh(repository: Repository, names: Sequence[str], scratch: Path) -> Path:
    """Stages `names` with the user's git settings and checks them out with none, in `scratch`."""
    answers = repository.run(
        *("rev-parse", "--git-path", "index", "--git-path", "objects"),
        *("--show-object-format", "--show-prefix"),
    )
    index, objects, hash_name, prefix = answers.split("\n")[:4]
    clone, top = Repository(scratch / "clone"), Repository(repository.top)
    clone.folder.mkdir()
    clone.run("init", "--quiet", f"--object-format={hash_name}", env=_NO_SETTINGS)
    clone_objects = clone.folder / ".git/objects"
    (clone_objects / "info/alternates").write_bytes(bytes(repository.folder / objects))

    # Keep the index's mtime, which git uses to decide which entries to trust.
    shutil.copy2(repository.folder / index, scratch / "index")
    scratch_env = {
        "GIT_INDEX_FILE": str(scratch / "index"),
        "GIT_OBJECT_DIRECTORY": str(clone_objects),
    }
    names = [prefix + name for name in names]
    folders = {folder for name in names for folder in Path(name).parents}
    attribute_files = (str(folder / ".gitattributes") for folder in folders)
    wanted = {*names, *(name for name in attribute_files if (top.folder / name).is_file())}
    staging = ("-c", "core.safecrlf=false", "update-index", "--no-split-index", "--add", "--remove")
    top.run(
        *staging, "--ignore-skip-worktree-entries", "-z", "--stdin", names=wanted, env=scratch_env
    )
    entries = top.listed("ls-files", "-z", "--stage", env=scratch_env)
    entries = [entry for entry in entries if entry.partition("\t")[2] in wanted]
    clone.run("update-index", "-z", "--index-info", names=entries, env=_NO_SETTINGS)
    clone.run("checkout-index", "-z", "--stdin", names=names, env=_NO_SETTINGS)
    return clone.folder / prefix


def _comparable(file: Path) -> object:
    if file.is_symlink():
        return link_text(file)
    return file.stat().st_mode & 0o100, file.read_bytes()
