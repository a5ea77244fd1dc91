"""The image's Python, which is also installed on this host for uv and build backends."""

from functools import cached_property
from pathlib import Path

from attrs import define

from nixgen.errors import InputError
from nixgen.host import console
from nixgen.lock.model import CondaPackage, closure
from nixgen.lock.roles import Role
from nixgen.manifest.model import Manifest
from nixgen.resolve.conda.prefixes import CondaPins
from nixgen.resolve.conda.solver import Records, as_locked, installed_prefix, name_of
from nixgen.resolve.conda.wanted import interpreter_specs


@define(slots=False)
class Interpreter:
    manifest: Manifest
    pins: CondaPins
    is_as_locked: bool
    """Whether the lock's Python is known to fit. If it is installed too, nothing is solved."""
    _has_failed: bool = False

    @cached_property
    def records(self) -> Records:
        """Empty without Python, and once solving it has failed."""
        if self.manifest.python is None or self._has_failed:
            return {}
        try:
            with console.working("Solving Python"):
                return self.pins.conda.solve(
                    interpreter_specs(self.manifest), self.pins.of_shared()
                )
        except InputError:
            self._has_failed = True
            raise

    @property
    def version(self) -> str:
        return self._packages["python"].version

    def installed(self) -> Path:
        """Its program."""
        prefix = installed_prefix(self._packages.values())
        return (prefix or self.pins.conda.install(self.records.values(), "Python")) / "bin/python3"

    @cached_property
    def _packages(self) -> dict[str, CondaPackage]:
        if not self.is_as_locked:
            return {name: as_locked(record) for name, record in self.records.items()}
        own = (p for p in self.pins.previous if p.role in (Role.RUNTIME, Role.INTERPRETER))
        locked = {package.name: package for prefix in own for package in prefix.packages}
        needed = closure(map(name_of, interpreter_specs(self.manifest)), locked)
        return {name: locked[name] for name in needed}
