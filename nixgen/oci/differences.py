"""How two images differ, with the likely cause before what only follows from it."""

import re
from collections.abc import Iterator, Mapping

from attrs import frozen

from nixgen.manifest import skeleton
from nixgen.oci.contents import ROOT, Contents
from nixgen.oci.summary import Summary, label

_PIN, _BYTES, _USERS, _COME_OR_GONE, _REBUILT, _CONFIG, _JOINED, _ROOT, _RECORD = range(9)


@frozen
class Difference:
    name: str
    change: str
    packages: tuple[str, str] | None = None
    """Where both images have it: its key in the old one and in the new."""

    def __str__(self) -> str:
        return f"{self.name}: {self.change}"


def pin_differences(old: Mapping[str, str], new: Mapping[str, str]) -> list[Difference]:
    return [
        Difference(name, f"{old.get(name, 'absent')} -> {new.get(name, 'absent')}")
        for name in _unlike(old, new)
    ]


def differences(
    old: Summary, new: Summary, contents: Contents, *, environment: bool = False
) -> list[Difference]:
    """`contents` are the new image's. `environment` leaves the user's own files out."""
    pins = pin_differences(old.pins, new.pins)
    ranked = [(_PIN, pin) for pin in pins if not (environment and pin.name.startswith("/"))]
    ranked += _of_packages(old.packages, new.packages, contents)
    ranked += [
        (_CONFIG, Difference("the configuration", f"{key} differs"))
        for key in _unlike(old.config, new.config)
    ]
    for place in () if environment else _unlike(old.files, new.files):
        name = "the manifest and lock" if place == skeleton.RECORD else place
        both = (place, place) if place in old.files and place in new.files else None
        change = "changed" if both else "added" if place in new.files else "removed"
        rank = _RECORD if place == skeleton.RECORD else _USERS
        ranked.append((rank, Difference(name, change, both)))
    return [difference for _, difference in sorted(ranked, key=lambda pair: pair[0])]


def _unlike(old: Mapping[str, str], new: Mapping[str, str]) -> list[str]:
    return sorted(name for name in old.keys() | new.keys() if old.get(name) != new.get(name))


def _of_packages(
    old: Mapping[str, str], new: Mapping[str, str], contents: Contents
) -> Iterator[tuple[int, Difference]]:
    changed = [
        package
        for package in contents.packages
        if package in new and new[package] != old.get(package)
    ]
    gone = [package for package in old if package not in new]
    for package in changed:
        name = label(package)
        before = next((other for other in gone if _stem(other) == _stem(package)), None)
        if package == ROOT:
            yield _ROOT, Difference("the system's own files", "changed", (ROOT, ROOT))
        elif package in old:
            change = "other bytes from the same inputs"
            yield _BYTES, Difference(name, change, (package, package))
        elif before is None:
            yield _COME_OR_GONE, Difference(name, "added")
        else:
            gone.remove(before)
            change = "built from other inputs" if label(before) == name else f"was {label(before)}"
            follows = _links_into(contents, package, changed) or name == "nixgen-selftest"
            yield _JOINED if follows else _REBUILT, Difference(name, change, (before, package))
    yield from ((_COME_OR_GONE, Difference(label(package), "removed")) for package in gone)


def _stem(package: str) -> str:
    """As for Nix, the version starts at the first dash before a digit."""
    return re.split(r"-(?=\d)", label(package))[0]


def _links_into(contents: Contents, package: str, others: list[str]) -> bool:
    links = (file for file in contents.packages[package].values() if file.kind == "link")
    targets = {file.content.removeprefix("/nix/store/").partition("/")[0] for file in links}
    return bool(targets & {*others} - {package})
