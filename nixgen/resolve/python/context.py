"""The inputs that all the stages share. None of them changes while a project is resolved."""

from collections.abc import Iterable, Sequence

from attrs import Factory, frozen

from nixgen.errors import Place
from nixgen.lock.model import PythonLock, PythonPackage
from nixgen.manifest.model import Python
from nixgen.manifest.project import Project
from nixgen.manifest.python.requirements import RequirementEntry
from nixgen.resolve.conda.python_packages import CondaPython
from nixgen.resolve.python.file_choice import FileChooser
from nixgen.resolve.python.locked import LockedPins
from nixgen.resolve.python.uv import Uv
from nixgen.resolve.sources.remote import Sources
from nixgen.resolve.sources.tables import Tables


@frozen(kw_only=True)
class PythonContext:
    project: Project
    python_version: str
    uv: Uv
    files: FileChooser
    locked: LockedPins
    """The packages that another tool's lock has decided."""
    tables: Tables
    previous: PythonLock | None
    """The lock whose pins are kept. None if every pin is renewed."""
    updating: frozenset[str]
    """The packages whose pins are renewed all the same."""
    keeps_builds: bool
    """Whether tables, indexes and local sources are as they were for `previous`."""
    locked_versions: PythonLock | None
    """The lock on disk, even if every pin is renewed. It has versions that came from git tags."""
    conda: CondaPython = Factory(CondaPython)
    """What `python.conda` provides. Solving the image's packages may give another."""

    @property
    def settings(self) -> Python:
        """The manifest's [python] table."""
        assert self.project.manifest.python is not None
        return self.project.manifest.python

    @property
    def sources(self) -> Sources:
        return self.tables.sources

    @property
    def preferred(self) -> dict[str, PythonPackage]:
        """The image's packages in the previous lock, except those that are being updated."""
        packages = self.previous.packages if self.previous else {}
        return {name: package for name, package in packages.items() if name not in self.updating}

    def place_of(self, names: Sequence[str]) -> Place:
        """Where the project requires the first of `names` that it requires at all."""
        wanted = first_named(names, self.project.requirements.packages)
        locked = (self.locked.entries[name].place for name in names if name in self.locked)
        return wanted.place if wanted else next(locked, ("python",))


def first_named(
    names: Sequence[str], requirements: Iterable[RequirementEntry]
) -> RequirementEntry | None:
    """The requirement whose name comes first in `names`."""
    named = [wanted for wanted in requirements if wanted.name in names]
    return min(named, key=lambda wanted: names.index(wanted.name), default=None)
