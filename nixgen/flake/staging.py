"""How a flake gets to see its files: in git's index, or in a copy of just those."""

import hashlib
import shutil
import tempfile
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

from attrs import frozen

from nixgen import __version__
from nixgen.flake import write
from nixgen.host import console
from nixgen.lock import file as lock_file
from nixgen.lock import state
from nixgen.lock.local_wheels import chosen_wheels
from nixgen.lock.model import Lock
from nixgen.manifest.local.files import LocalFiles
from nixgen.manifest.local.record import Record, read_record
from nixgen.manifest.local.rules import listing
from nixgen.manifest.local.selection import select
from nixgen.manifest.local.tree import Tree
from nixgen.manifest.project import Project

_FLAKE = ("flake.nix", "flake.lock")


def stage_new_files(files: LocalFiles) -> None:
    if files.tree.repository and files.unstaged_files:
        files.tree.repository.stage(files.unstaged_files)
        console.say(f"Staged in git, so that Nix sees it: {listing(files.unstaged_files)}")
        if hidden := files.tree.repository.ignored_by_user_settings(files.unstaged_files):
            console.warn(
                f"only your own git settings ignore {listing(hidden)}, so the image takes it. To"
                " leave it out, list it in .gitignore and run `git rm --cached` on it."
            )


def stage_flake(files: LocalFiles) -> None:
    """Stages nixgen's own files, unless git already tracks their contents."""
    if repository := files.tree.repository:
        needed = [name for name in _flake_inputs(files.project) if _exists(files.project, name)]
        # Whoever ignores flake.nix means it. A pattern such as *.lock or *.xz must not break it.
        unwanted = repository.ignored(needed) if repository.ignored(["flake.nix"]) else []
        known = repository.index(needed).modes.keys() - repository.intended()
        repository.stage([name for name in needed if name not in known and name not in unwanted])


@frozen(slots=False)
class StagedFlake:
    """A copy of just the files that the build reads, made when it is first needed.

    It gives the same store paths as the project's own flake, but also has nested repositories, and
    works where git ignores `nix/` or flake.nix is the user's.
    """

    files: LocalFiles
    lock: Lock
    cleanup: ExitStack

    @cached_property
    def stamp(self) -> str | None:
        """Changes whenever the copy would. It comes from the files' times and sizes alone."""
        files = self.files.stamp(set(self._inputs).difference(self.files.names))
        # Another nixgen may choose or refuse other files.
        facts = [__version__, Path(__file__).stat().st_mtime_ns, self.files.tree.root, files]
        return files and hashlib.sha256(ascii(facts).encode()).hexdigest()

    @cached_property
    def folder(self) -> Path:
        from nixgen.flake.render import flake_files

        files, project = self.files, self.files.project
        files.check_contents()
        folder = Path(self.cleanup.enter_context(tempfile.TemporaryDirectory())).resolve()
        files.copy_to(folder)
        for name in set(self._inputs).difference(files.names):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            # Without its mode, and past any link.
            shutil.copyfile(project.root / name, folder / name)
        if not write.filters_local_files(project.root):
            self._keep_emptied_folders(folder)

        flake = flake_files(project.manifest, self.lock, is_copy=True)
        # The caller has found the lock current, whatever has happened to the files' layout.
        renewed = flake | {
            state.FILE_NAME: write.renewed_state(project, self._record(folder), flake)
        }
        for name, content in renewed.items():
            (folder / name).unlink(missing_ok=True)
            (folder / name).write_bytes(content)
        return folder

    @cached_property
    def _inputs(self) -> list[str]:
        project = self.files.project
        return [n for n in _flake_inputs(project) if n not in _FLAKE and _exists(project, n)]

    def _record(self, folder: Path) -> Record:
        """For the copy: nothing about the checkout, but the tracked files that .gitignore names."""
        original, kept = read_record(self.files.tree.root), set()
        if any(name.rpartition("/")[2] == ".gitignore" for name in self.files.names):
            for one in self.files.selections:
                kept |= set(one.files).difference(select(Tree(folder, None), one.named).files)
        record = Record(
            compiled=original.get("compiled", []),
            declarations=original.get("declarations", {}),
            kept=sorted(kept),
        )
        return record | ({"withCrlf": self.files.with_crlf()} if "withCrlf" in original else {})

    def _keep_emptied_folders(self, folder: Path) -> None:
        """Images from those builders have a folder even where all of its files are excluded."""
        for one in self.files.selections:
            for name in (name for name, counts in one.excluded.items() if counts):
                stand_in = folder / name / "-" if name.endswith("/") else folder / name
                if not (folder / name).parent.exists():
                    stand_in.parent.mkdir(parents=True)
                    stand_in.touch()


def _flake_inputs(project: Project) -> list[str]:
    wheels = chosen_wheels((project.root / lock_file.FILE_NAME).read_bytes())
    read = dict.fromkeys([*state.input_files(project), *wheels])
    return [lock_file.FILE_NAME, *read, *write.generated_names(project.root)]


def _exists(project: Project, name: str) -> bool:
    return (project.root / name).is_file()
