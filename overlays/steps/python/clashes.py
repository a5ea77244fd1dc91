"""The paths that several Python packages own with different contents, and whose file is kept."""

import ast
import filecmp
import glob
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ..lib.step import original_name

_DECLARES_NAMESPACE = re.compile(r"\b(pkgutil|pkg_resources|extend_path|declare_namespace)\b")


@dataclass(frozen=True)
class Package:
    prefix: Path

    @cached_property
    def name(self) -> str:
        return next(iter(self._names_in("Name")), original_name(self.prefix))

    @cached_property
    def requires(self) -> list[str]:
        return self._names_in("Requires-Dist", r"(?!.*\bextra\b)")

    @cached_property
    def may_require(self) -> list[str]:
        """Includes the requirements of its extras."""
        return self._names_in("Requires-Dist")

    def _names_in(self, field: str, condition: str = "") -> list[str]:
        files = sorted(self.prefix.glob("lib/python*/site-packages/*.dist-info/METADATA"))
        headers = files[0].read_text(errors="replace").partition("\n\n")[0] if files else ""
        names = re.findall(rf"^{field}: *([\w.-]++){condition}", headers, re.MULTILINE)
        return [re.sub(r"[-_.]+", "-", name).lower() for name in names]


@dataclass(frozen=True)
class Clash:
    path: str
    owners: list[Package]
    winner: Package
    rivals: list[Package]
    """The other owners whose files differ, and that no rule ranks below the winner."""

    @property
    def winning_files(self) -> list[Path]:
        """The winner's file, with its bytecode."""
        file = self.winner.prefix / self.path
        bytecode = (file.parent / "__pycache__").glob(f"{glob.escape(file.stem)}.*.pyc")
        return [file, *(bytecode if file.suffix == ".py" else ())]


def clashes_among(prefixes: Sequence[str], preferred: Sequence[str]) -> Iterator[Clash]:
    packages = [Package(Path(prefix)) for prefix in dict.fromkeys(prefixes)]
    for path, owners in _shared_paths(packages, ""):
        if not all(_are_alike(path, owners[0], other) for other in owners[1:]):
            winner, *others = _best_owners(path, owners, preferred, packages)
            rivals = [other for other in others if not _are_alike(path, winner, other)]
            yield Clash(path, owners, winner, rivals)


def _shared_paths(packages: list[Package], folder: str) -> Iterator[tuple[str, list[Package]]]:
    """Enters only the folders that several packages have, which are few."""
    owners_of: dict[str, list[Package]] = {}
    for package in packages:
        for entry in os.scandir(package.prefix / folder):
            if entry.name != "__pycache__":
                owners_of.setdefault(folder + entry.name, []).append(package)
    for path, owners in sorted(item for item in owners_of.items() if len(item[1]) > 1):
        if all((owner.prefix / path).is_dir() for owner in owners):
            yield from _shared_paths(owners, f"{path}/")
        else:
            yield path, owners


def _are_alike(path: str, one: Package, other: Package) -> bool:
    files = (one.prefix / path, other.prefix / path)
    return all(file.is_file() for file in files) and filecmp.cmp(*files, shallow=False)


def _best_owners(
    path: str, owners: list[Package], preferred: Sequence[str], packages: list[Package]
) -> list[Package]:
    """The owners that no rule ranks below another. The first one wins."""
    if path.endswith(("/__init__.py", "/__init__.pyi")):
        owners = [o for o in owners if not _only_marks_a_package(o.prefix / path)] or owners[:1]
    if chosen := [owner for name in preferred for owner in owners if owner.name == name]:
        return chosen[:1]
    # pip installs a package after those that it requires, and some count on that to replace files.
    covered = {name for owner in owners for name in _required_by(owner, packages)}
    return [owner for owner in owners if owner.name not in covered] or owners


def _required_by(package: Package, packages: list[Package]) -> set[str]:
    """The names of all that `package` requires, directly or through other packages."""
    by_name = {one.name: one for one in packages}
    found: set[str] = set()
    pending = list(package.may_require)
    while pending:
        if (name := pending.pop()) in by_name and name not in found:
            found.add(name)
            pending += by_name[name].requires
    return found - {package.name}


def _only_marks_a_package(file: Path) -> bool:
    try:
        return all(map(_is_boilerplate, ast.parse(file.read_bytes()).body))
    except (SyntaxError, ValueError, OSError):
        return False


def _is_boilerplate(statement: ast.stmt) -> bool:
    match statement:
        case ast.Pass() | ast.Expr(ast.Constant()) | ast.ImportFrom("__future__"):
            return True
        case ast.Try(body, handlers, otherwise, last):
            handled = (inner for handler in handlers for inner in handler.body)
            return all(map(_is_boilerplate, [*body, *handled, *otherwise, *last]))
        case ast.Import() | ast.ImportFrom() | ast.Assign() | ast.Expr():
            return bool(_DECLARES_NAMESPACE.search(ast.unparse(statement)))
    return False
