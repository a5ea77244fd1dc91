"""Which files, and which parts of them, a lock rests on besides the manifest."""

from attrs import Factory, define, frozen


@frozen
class Selection:
    """A value in a TOML file. Of a table, the keys in `without` do not count."""

    keys: tuple[str, ...]
    without: tuple[str, ...] = ()


@define
class Inputs:
    """Paths, each with the parts that count. With none, the whole file does."""

    needed: dict[str, list[Selection]] = Factory(dict)
    watched: dict[str, list[Selection]] = Factory(dict)
    """These add nothing as they stand, and may be absent. They would matter if they said more."""

    def need(self, name: str, *selections: Selection) -> None:
        self.needed[name] = list(dict.fromkeys([*self.needed.get(name, []), *selections]))

    def watch(self, name: str, *selections: Selection) -> None:
        self.watched[name] = list(dict.fromkeys([*self.watched.get(name, []), *selections]))
