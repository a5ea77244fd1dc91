"""Which of a project's files a flake sees, and how it gets to see the ones that it needs."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

from nixgen import console, emit
from nixgen import lock as lock_file
from nixgen.emit.overlays import flake_files
from nixgen.emit.state import input_files
from nixgen.errors import Problems
from nixgen.lock.model import Lock
from nixgen.manifest import Project
from nixgen.manifest.rules import is_own_file
from nixgen.worktree import Worktree, copy_files, files_below, local_files


def refuse_ignored_inputs(project: Project) -> None:
    problems = Problems()
    for keys, path in project.manifest.local_paths():
        if not is_own_file(path) and not local_files(project.root, path):
            problems.add(
                keys,
                f"{path} has no file that git would see, so Nix would not see it either",
                "Take it out of .gitignore, or write { directory = true } for an empty folder.",
            )
    problems.raise_any()


def show_to_git(project: Project) -> None:
    """Adds nixgen's files, and each local path that git knows nothing of, with intent to add."""
    worktree = Worktree.around(project.root)
    if worktree is None:
        return
    # Before the files below: they would make a new folder look like one that git knows.
    for path in _new_paths(project, worktree):
        if files := _users(worktree.untracked([path])):
            worktree.make_visible(files)
            console.say(f"Told git of {path}, so that Nix sees it (git add --intent-to-add)")
    worktree.make_visible(
        worktree.untracked([*_flake_inputs(project), *project.manifest.nix.overlays])
    )
    warn_of_untracked(project)


def warn_of_untracked(project: Project) -> None:
    worktree = Worktree.around(project.root)
    paths = [path for _, path in project.manifest.local_paths()]
    if worktree and (files := _users(worktree.untracked(paths))):
        more = f" and {len(files) - 5} more" if len(files) > 5 else ""
        console.warn(
            f"git does not track {', '.join(files[:5])}{more}, so the image will lack them."
            " `git add` what belongs in it."
        )


@contextmanager
def staged_flake(project: Project, lock: Lock) -> Iterator[str]:
    """A flake of just the files that the build reads.

    It gives the same store paths as the project's own, but also works where git ignores `nix/` or
    flake.nix is the user's, and spares Nix copying the rest of a large folder.
    """
    root = project.root
    worktree = Worktree.around(root)
    names = set(_flake_inputs(project)) - {"flake.nix", "flake.lock"}
    for keys, path in project.manifest.local_paths():
        # An overlay may import any file beside it.
        folder = str(Path(path).parent) if keys[0] == "nix" else path
        names |= set(worktree.tracked([folder]) if worktree else files_below(root, folder))
    with tempfile.TemporaryDirectory() as scratch:
        copy_files(root, sorted(names), Path(scratch))
        for name, content in flake_files(project.manifest, lock).items():
            Path(scratch, name).write_bytes(content)
        yield f"path:{quote(str(Path(scratch).resolve()))}"


def _flake_inputs(project: Project) -> list[str]:
    return [lock_file.FILE_NAME, *input_files(project), *emit.generated_names(project.root)]


def _new_paths(project: Project, worktree: Worktree) -> list[str]:
    paths = sorted({path for _, path in project.manifest.local_paths()})
    return [path for path in paths if not _users(worktree.tracked([path]))]


def _users(files: list[str]) -> list[str]:
    return [
        name for name in files if not is_own_file(name) and "__pycache__" not in name.split("/")
    ]
