"""Which of a package's modules a plain `import` of it loads. Nothing is run."""

import ast
import warnings
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path


def eager_modules(files: Mapping[str, Path], roots: Iterable[str]) -> tuple[set[Path], set[Path]]:
    """The files that importing `roots` needs, and those that it only tries to import.

    The keys of `files` are dotted module names.
    """
    required: set[str] = set()
    tried: set[str] = set()
    pending = list(roots)
    while pending:
        name = pending.pop()
        if name and name not in required:
            required.add(name)
            pending.append(name.rpartition(".")[0])
            if name in files and files[name].suffix == ".py":
                for imported, is_required in _imports_of(name, files[name]):
                    (pending.append if is_required else tried.add)(imported)
    return (
        {files[name] for name in required & files.keys()},
        {files[name] for name in (tried - required) & files.keys()},
    )


def _imports_of(module: str, file: Path) -> Iterator[tuple[str, bool]]:
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(file.read_bytes())
    except (SyntaxError, ValueError, RecursionError):
        return
    package = module.split(".") if file.stem == "__init__" else module.split(".")[:-1]
    for statement, is_required in _statements(tree.body, is_required=True):
        if isinstance(statement, ast.Import):
            yield from ((alias.name, is_required) for alias in statement.names)
        elif isinstance(statement, ast.ImportFrom):
            start = package[: len(package) - statement.level + 1] if statement.level else []
            origin = ".".join([*start, *filter(None, [statement.module])])
            yield origin, is_required
            yield from ((f"{origin}.{alias.name}", is_required) for alias in statement.names)


def _statements(body: list[ast.stmt], *, is_required: bool) -> Iterator[tuple[ast.stmt, bool]]:
    for statement in body:
        if isinstance(statement, ast.Try):
            # If every handler raises again, the import is still required.
            fails = all(isinstance(handler.body[-1], ast.Raise) for handler in statement.handlers)
            yield from _statements(statement.body, is_required=is_required and fails)
        else:
            yield statement, is_required
