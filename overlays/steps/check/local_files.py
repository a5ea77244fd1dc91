"""Checks the project's files as the build took them, since `nix build` can run without nixgen."""

from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from ..image.root_archive import Entry, entries_by_path
from ..image.tar import read_tar
from ..lib.step import BuildError, run_step
from ..lib.trees import link_text, walk
from ..python.place import IMAGE_PREFIX
from .forbidden_files import entry_on_disk, has_crlf, head_of, is_secret, leads_somewhere
from .lfs import is_lfs_pointer

_POINTER = "is a Git LFS pointer, not the file itself"
# The container's runtime fills these.
_MOUNTED = ("/dev/", "/proc/", "/sys/")

# Takes a local name, the file, and whether the manifest names that very file.
ContentCheck = Callable[[str, Path, bool], Iterator[str]]


def main(
    out: Path,
    sources: dict[str, list[str]],
    entries: list[dict[str, Any]],
    system: list[str],
    with_crlf: list[str] | None,
) -> None:
    """`sources` are what is compiled, by local path. `entries` are those of `[image.files]`.

    `system` are the archives of the layers below those.
    `with_crlf` names the only files that may have Windows' line ends. None allows all.
    """
    allowed = set(with_crlf or ())

    def content_problems(name: str, file: Path, is_named: bool) -> Iterator[str]:
        head = head_of(file)
        if is_lfs_pointer(head):
            yield f"{name} {_POINTER}. Run `git lfs pull`, or list it in `exclude`."
        elif not is_named and is_secret(name, head):
            yield f"{name} looks like a secret. List it in `exclude` or in .gitignore."
        elif with_crlf is not None and has_crlf(head) and name not in allowed:
            yield (
                f"{name} has line ends that git may convert (the attribute text, or core.autocrlf)."
                " Build with `nixgen build`, or run `nixgen lock`."
            )

    problems = [
        problem
        for name, folders in sources.items()
        for folder in folders
        for problem in _source_problems(name, Path(folder), content_problems)
    ]
    if system:
        problems += _image_problems([Entry(**entry) for entry in entries], system, content_problems)
    if problems:
        raise BuildError("\n  ".join(["these files cannot go in the image:", *problems[:20]]))
    out.touch()


def _source_problems(top: str, folder: Path, check: ContentCheck) -> Iterator[str]:
    def entry_at(path: str) -> str | bool:
        # `/-` stands for the folder, so that a link that leaves it finds nothing.
        return f"{path}/".startswith("/-/") and entry_on_disk(f"{folder}{path[2:]}")

    for path in walk(folder):
        inner = path.relative_to(folder)
        name = PurePosixPath(top, inner)
        if path.is_symlink():
            if not leads_somewhere(f"/-/{inner}", entry_at):
                yield (
                    f"{name} is a link to {link_text(path)}, which its build would lack. Name a"
                    " `path` that holds both, with `subdirectory`, or list the link in `exclude`."
                )
        elif path.is_file():
            yield from check(str(name), path, path == folder)


def _image_problems(entries: list[Entry], system: list[str], check: ContentCheck) -> Iterator[str]:
    placed = {str(path): entry for path, entry in entries_by_path(entries).items()}
    nodes = (node for archive in system for node in read_tar(archive))
    in_system: dict[str, str | bool] = {node.path: node.link or True for node in nodes}

    def entry_at(path: str) -> str | bool:
        if entry := placed.get(path):
            # What the manifest links to may come with a mount.
            return entry_on_disk(entry.source) if entry.source else True
        if Path(path).is_relative_to(IMAGE_PREFIX):
            return IMAGE_PREFIX.as_posix() in in_system
        if f"{path}/".startswith("/nix/"):
            return entry_on_disk(path)
        return in_system.get(path, path.startswith(_MOUNTED))

    named_places = {entry.at for entry in entries}
    for at, entry in placed.items():
        source, name = Path(entry.source or "/"), entry.local or at
        if source.is_symlink():
            if entry.local and not leads_somewhere(at, entry_at):
                yield (
                    f"{name} is a link to {link_text(source)}, which the image lacks. Add that to"
                    f' [image.files]. If a mount brings it, add "{at}" = {{ link = "..." }} there.'
                )
        elif source.is_file() and entry.local:
            yield from check(name, source, at in named_places)
        elif source.is_file() and is_lfs_pointer(head_of(source)):
            yield f"{name} {_POINTER}. Give its content a `url` entry, or list it in `exclude`."


if __name__ == "__main__":
    run_step(main)
