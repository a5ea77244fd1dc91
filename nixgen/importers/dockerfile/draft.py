"""The manifest being drafted. Each value records the steps that it came from."""

import copy
from typing import Any

from attrs import Factory, define, frozen

from nixgen.importers.dockerfile.ledger import Step

Path = tuple[str, ...]


@frozen
class Entry:
    value: Any
    steps: tuple[Step, ...]
    listed: bool = False
    """Whether this is a list item. The last part of its path is then only an identifier."""

    def with_step(self, step: Step) -> "Entry":
        return Entry(self.value, (*self.steps, step), self.listed)


@define
class Draft:
    entries: dict[Path, Entry] = Factory(dict)

    def set(self, path: Path, value: object, *steps: Step) -> None:
        self.entries[path] = Entry(value, steps)

    def add(self, path: Path, value: object, *steps: Step, name: str | None = None) -> None:
        """Adds an item to a list, replacing any item with the same name."""
        path = (*path, name or str(value))
        known = self.entries.get(path)
        earlier = known.steps if known and known.value == value else ()
        self.entries[path] = Entry(value, (*earlier, *steps), listed=True)

    def update(self, path: Path, value: object, *steps: Step) -> None:
        """Sets a value that extends the previous one, keeping that one's steps."""
        self.set(path, value, *(self.entries[path].steps if path in self.entries else ()), *steps)

    def get(self, *path: str) -> Any:
        return self.entries[path].value if path in self.entries else None

    def under(self, *path: str) -> dict[Path, Entry]:
        return {key: entry for key, entry in self.entries.items() if key[: len(path)] == path}

    def remove(self, *path: str) -> list[Entry]:
        return [self.entries.pop(key) for key in self.under(*path)]

    def extension_table_for(self) -> dict[str, Any]:
        root: dict[str, Any] = {}
        for path, entry in self.entries.items():
            *parents, key = path[:-1] if entry.listed else path
            table = root
            for parent in parents:
                table = table.setdefault(parent, {})
            value = copy.deepcopy(entry.value)
            if entry.listed:
                table.setdefault(key, []).append(value)
            elif isinstance(value, dict):
                table[key] = value | table.get(key, {})
            else:
                table[key] = value
        return root
