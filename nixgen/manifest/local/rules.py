"""Checks that the image neither lacks a local file nor gets one that it must not have."""

import itertools
import os
import posixpath
import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from nixgen.errors import Problem
from nixgen.manifest.local.git import SUBMODULE
from nixgen.manifest.local.named import Use
from nixgen.manifest.local.selection import Selection
from nixgen.manifest.local.tree import is_vendor_folder

_SOURCE = re.compile(r".*\.(py|pyx|pxd|c|cc|cpp|cxx|cu|cuh|h|hh|hpp|rs|sh|cmake)")
# What editors, file systems and `nixgen export` leave beside a user's files.
_LEFTOVER = re.compile(r"(.*/)?(\.DS_Store|\..*\.sw[a-p]|.*~|\.nfs[0-9a-f]+|.*\.(sif|sqsh))")
_GENERATED = re.compile(
    r"\..*|_?build.*|dist|node_modules|site-packages|target|wandb|mlruns|.*\.egg-info"
    r"|_?version\.py|.*_pb2(_grpc)?\.py"
)
_ENVIRONMENT_MARKERS = ("pyvenv.cfg", "conda-meta", "vendor.json")
# Limit the search, since an ignored folder may be a data set of millions of files.
_MAX_VISITED, _MAX_PER_FOLDER = 300, 100


def listing(names: Sequence[str]) -> str:
    """Joins up to five names for a message."""
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")


def is_source(name: str) -> bool:
    return bool(_SOURCE.fullmatch(name))


def missing_files(selection: Selection) -> Iterator[Problem]:
    named = selection.named
    if selection.absent:
        yield Problem(
            named.keys,
            f"this checkout lacks {listing(selection.absent)}, and so would the image",
            "Run `git submodule update --init --recursive` or `git sparse-checkout disable`,"
            " or list it in `exclude`.",
        )
    elif named.use is Use.READ_BY_OVERLAY and not selection.untracked:
        return
    elif not (selection.files or selection.untracked):
        yield Problem(
            named.keys,
            f"{named.path} has no file that counts, so Nix would not see it",
            "Take it out of .gitignore and `exclude`, or write { directory = true } for an empty"
            " folder.",
        )
    elif untracked := files_to_track(selection):
        yield Problem(
            named.keys,
            f"git does not track {listing(untracked)}, so the image would lack it",
            "`git add` what belongs in the image. List the rest in .gitignore or in `exclude`.",
        )


def files_to_track(selection: Selection) -> list[str]:
    """Returns the untracked files that probably belong in git: no leftovers or vendor folders."""
    names = [name for name in selection.untracked if not _LEFTOVER.fullmatch(name)]
    folders = (name.removesuffix("vendor.json") for name in names if name.endswith("/vendor.json"))
    vendored = tuple(folder for folder in folders if is_vendor_folder(selection.root / folder))
    return [name for name in names if not name.startswith(vendored)] or (
        [] if selection.files else selection.untracked
    )


def secret_files(
    selection: Selection, secrets: Collection[str], destinations: set[str]
) -> list[Problem]:
    """Reports files that look like secrets, unless the manifest names them one by one.

    `destinations` are the keys of `[image.files]`.
    """
    named = selection.named

    def has_own_entry(name: str) -> bool:
        inner = posixpath.join(str(named.keys[-1]), name.removeprefix(named.prefix))
        return name == named.path or (named.use is Use.COPIED and inner in destinations)

    names = sorted(name for name in secrets if not has_own_entry(name))
    way_out = "List it in .gitignore" + " or in `exclude`" * (named.keys[0] != "nix") + "."
    if named.use is Use.COPIED:
        way_out += " If the image must have it, give it an entry of its own in [image.files]."
    if any(name in selection.modes for name in names):
        way_out += " .gitignore holds only after `git rm --cached`."
    cause = f"{listing(names)} looks like a secret, and the build would take it"
    return [Problem(named.keys, cause, way_out)] if names else []


def lfs_pointers(selection: Selection, pointers: Collection[str]) -> list[Problem]:
    cause = f"{listing(sorted(pointers))} is a Git LFS pointer, not the file itself"
    way_out = "Run `git lfs pull`, or list it in `exclude`."
    return [Problem(selection.named.keys, cause, way_out)] if pointers else []


def missing_from_clone(selection: Selection) -> Iterator[Problem]:
    """Reports files and changes that a clone would lack even after a commit."""
    keys, selected = selection.named.keys, set(selection.files)
    if hidden := [name for name in selection.hidden_changes() if name in selected]:
        cause = f"git was told to overlook changes to {listing(hidden)}, so no clone has them"
        yield Problem(
            keys, cause, "Run `git update-index --no-assume-unchanged --no-skip-worktree`."
        )
    for folder in selection.nested:
        if selection.modes.get(folder[:-1]) != SUBMODULE or folder not in selection.declared:
            cause = f"{folder} is a repository of its own, which no clone of this one would have"
            yield Problem(keys, cause, "Make it a submodule, or use a `git` source.")
        elif changed := [folder + name for name in selection.repositories[folder].modified()]:
            cause = f"{listing(changed)} has changes that its submodule has not committed"
            yield Problem(keys, cause, f"Commit and push them in {folder}.")


def ignored_sources(selection: Selection) -> list[str]:
    """Returns one source file from each ignored path that has any.

    A pattern such as `data/` often matches a Python package by mistake.
    """
    found = (next(_sources_at(selection.root, name), None) for name in sorted(selection.ignored))
    return list(filter(None, found))


def _sources_at(root: Path, top: str) -> Iterator[str]:
    queue = [top]
    for name in itertools.islice(queue, _MAX_VISITED):
        if _GENERATED.fullmatch(posixpath.basename(name.rstrip("/"))):
            continue
        if is_source(name):
            yield name
        elif name[-1] == "/" and _may_contain_sources(root / name):
            with os.scandir(root / name) as entries:
                first = list(itertools.islice(entries, _MAX_PER_FOLDER))
            queue += sorted(name + e.name + "/" * e.is_dir(follow_symlinks=False) for e in first)


def _may_contain_sources(folder: Path) -> bool:
    return os.access(folder, os.R_OK | os.X_OK) and not any(
        (folder / marker).exists() for marker in _ENVIRONMENT_MARKERS
    )
