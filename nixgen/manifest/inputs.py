"""The files besides the manifest that a lock depends on, and the parts of them that matter."""

from attrs import Factory, define, frozen


@frozen
class Selection:
    """A value in a TOML file. If it is a table, the keys in `without` are ignored."""

    keys: tuple[str, ...]
    without: tuple[str, ...] = ()


@define
class Inputs:
    """Maps file names to the parts that matter. An empty list means the whole file."""

    needed: dict[str, list[Selection]] = Factory(dict)
    watched: dict[str, list[Selection]] = Factory(dict)
    """Files that are absent or have no effect now, but would have one if they were edited."""
    workspaces: list[dict[str, list[str]]] = Factory(list)
    """The `members` and `exclude` globs of each workspace whose members are all in `needed`."""

    def need(self, name: str, *selections: Selection) -> None:
        self.needed[name] = list(dict.fromkeys([*self.needed.get(name, []), *selections]))

    def watch(self, name: str, *selections: Selection) -> None:
        self.watched[name] = list(dict.fromkeys([*self.watched.get(name, []), *selections]))
