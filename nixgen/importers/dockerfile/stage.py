"""Models what a Dockerfile stage contains after the lines so far, without running anything."""

import posixpath
import re
from copy import copy
from pathlib import Path, PurePosixPath
from typing import Any, Self

from attrs import Factory, define, evolve, frozen

from nixgen.importers.dockerfile.draft import Draft
from nixgen.importers.dockerfile.ledger import Step
from nixgen.importers.dockerfile.limits import Budget
from nixgen.stack.platforms import DEFAULT_PLATFORM

HAS_OWN_VALUE = ("PATH", "LD_LIBRARY_PATH")


@frozen
class Command:
    words: list[str]
    step: Step
    folder: str
    env: dict[str, str] = Factory(dict)
    """The variables that its own RUN sets for it."""
    output: str | None = None
    appends: bool = False
    input: str | None = None

    @property
    def program(self) -> str:
        return posixpath.basename(self.words[0])

    @property
    def arguments(self) -> list[str]:
        return self.words[1:]

    def path(self, name: str) -> str:
        return absolute(name, self.folder)

    def after(self, program: str) -> Self:
        """The command that this one starts, as `python -m pip` does pip."""
        return evolve(self, words=self.words[self.words.index(program, 1) :])


@define(eq=False)
class Item:
    """A file or a tree. `origin` has the keys of the manifest that say where it comes from."""

    place: str
    origin: dict[str, Any]
    steps: list[Step]
    kept: bool = True
    unpacked: bool = False
    top: str | None = None
    """The prefix of the name of an archive's top folder. `place` is then that folder's parent."""
    attributes: dict[str, Any] = Factory(dict)
    edits: list[Command] = Factory(list)
    build: list[Command] = Factory(list)
    wheel: "tuple[Command, str] | None" = None
    """The command that built a wheel from it, and the subdirectory that it built."""
    wheel_folder: str | None = None
    fetched: dict[str, str] = Factory(dict)
    """What `git fetch` was asked for, by the names that it has in the clone."""
    is_package: bool = False
    arrivals: tuple[Step, ...] = ()
    """The commands that moved or copied files into this tree."""

    def inside(self, path: str) -> str | None:
        """`path` relative to this item, if it lies there."""
        if not is_within(path, self.place):
            return None
        parts = PurePosixPath(path).relative_to(self.place).parts
        if self.top is None:
            return posixpath.join(".", *parts).removeprefix("./")
        if parts and parts[0].lower().startswith(self.top):
            return "/".join(parts[1:]) or "."
        return None

    def copy(self, **changes: Any) -> Self:
        copies = {
            name: copy(getattr(self, name)) for name in ("steps", "edits", "build", "attributes")
        }
        return evolve(self, **copies | changes)


@define
class Stage:
    root: Path
    """The project's folder, which is the build context."""
    ignored: list[str]
    """The rules of its .dockerignore."""
    budget: Budget
    draft: Draft = Factory(Draft)
    items: list[Item] = Factory(list)
    env: dict[str, str] = Factory(lambda: {name: f"${{{name}}}" for name in HAS_OWN_VALUE})
    arguments: dict[str, str] = Factory(dict)
    folder: str = "/"
    user: str = "root"
    accounts: dict[str, tuple[int | None, list[Step]]] = Factory(dict)
    user_step: Step | None = None
    shell: tuple[str, ...] = ("/bin/sh", "-c")
    python_folders: tuple[str, ...] = ()
    """The folders of virtual environments and conda installations, replaced by the image's Python.
    """
    in_ssh_block: bool = False
    """Whether the last `Host` or `Match` line that was written applies only to some hosts."""
    fallbacks: Draft = Factory(Draft)
    """What a base image or an installer provides, used if the draft turns out to need it."""

    def derived(self) -> "Stage":
        """Returns the initial state of a stage that is FROM this one."""
        return evolve(
            self,
            draft=Draft(dict(self.draft.entries)),
            fallbacks=Draft(dict(self.fallbacks.entries)),
            items=[item.copy() for item in self.items],
            env=dict(self.env),
            arguments=dict(self.arguments),
            accounts=dict(self.accounts),
        )

    @property
    def variables(self) -> dict[str, str]:
        return self.arguments | self.env

    @property
    def home(self) -> str:
        return "/root" if self.user in ("root", "0") else f"/home/{self.user}"

    def item_at(self, path: str) -> tuple[Item, str] | None:
        """The latest file or tree that holds `path`, and the path inside it."""
        for item in reversed(self.items):
            inner = item.inside(path)
            if inner is None or "directory" in item.origin:
                continue
            # Trees that are copied to one place merge, so the latest need not have the file.
            local = item.origin.get("path")
            if local is None or (self.root / local / inner).exists():
                return item, inner
        return None

    def discard(self, place: str, reason: str, *steps: Step) -> None:
        """Forgets the file at `place`, and marks `steps` and the steps that made it as needless."""
        found = [item for item in self.items if item.place == place and not item.unpacked]
        self.items = [item for item in self.items if item not in found]
        for step in [*steps, *(step for item in found for step in item.steps)]:
            step.needless(reason)

    def local_path(self, path: str) -> str | None:
        """The project's file that was copied to `path`."""
        found = self.item_at(path)
        if found and "path" in found[0].origin:
            return posixpath.normpath(f"{found[0].origin['path']}/{found[1]}")
        return None

    def is_tree(self, item: Item) -> bool:
        local = item.origin.get("path")
        return (self.root / local).is_dir() if local else "git" in item.origin

    def is_folder(self, path: str) -> bool:
        local = self.local_path(path)
        return (
            is_within(self.folder, path)
            or bool(_USUAL_FOLDER.fullmatch(path))
            or (local is not None and (self.root / local).is_dir())
            or any(item.place == path and "directory" in item.origin for item in self.items)
            or any(item.place != path and is_within(item.place, path) for item in self.items)
        )

    def is_python(self, path: str) -> bool:
        in_environment = any(is_within(path, folder) for folder in self.python_folders)
        return in_environment or bool(_PYTHON_PLACE.search(path))

    def is_replaced(self, path: str) -> bool:
        """Whether `path` is part of something that nixgen installs in a place of its own."""
        found = self.item_at(path)
        is_built = found and found[0].build and not found[0].is_package
        prefixes = (prefix for item in self.items for prefix in install_prefixes(item))
        is_installed = any(is_within(path, p) for p in prefixes if not _USUAL_FOLDER.fullmatch(p))
        return bool(self.is_python(path) or _LIBRARY_PLACE.match(path) or is_built or is_installed)


_USUAL_FOLDER = re.compile(r"/|/(etc|home|opt|root|tmp)|(/usr(/local)?)?(/s?bin|/lib(64)?)?")
_PYTHON_PLACE = re.compile(
    r"/\.?((mini|ana)?conda\d?|(mini|mamba)forge\d?|(micro)?mamba|pyenv|venv|(site|dist)-packages)"
    r"(/|$)|/bin/(python|pip)[\d.]*$"
)
_LIBRARY_PLACE = re.compile(
    r"/usr/local/(cuda|nvidia|mpi|openmpi)|/opt/(amazon|hpcx)\b"
    rf"|/usr/lib/{DEFAULT_PLATFORM.multiarch}/?$"
)
PREFIX_OPTION = re.compile(
    r"(?i)(--prefix|(?:-DCMAKE_)?(?:INSTALL_)?PREFIX(?::PATH)?|BUILDDIR)=(/.*)"
)


def install_prefixes(item: Item) -> list[str]:
    settings = (f"{name}={value}" for c in item.build for name, value in c.env.items())
    words = [*settings, *(word for command in item.build for word in command.words)]
    return [absolute(found[2]) for word in words if (found := PREFIX_OPTION.fullmatch(word))]


def absolute(name: str, folder: str = "/") -> str:
    return "/" + posixpath.normpath(posixpath.join(folder, name)).lstrip("/")


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")
