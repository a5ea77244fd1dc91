"""Lists how two images differ, with likely causes before their consequences."""

import re
from collections.abc import Iterator, Mapping

from attrs import frozen

from nixgen.manifest import skeleton
from nixgen.oci.contents import ROOT, Contents
from nixgen.oci.summary import Summary, label

_PIN, _BYTES, _USER_FILES, _ADDED_OR_REMOVED, _REBUILT, _CONFIG, _DEPENDENT, _ROOT, _RECORD = range(
    9
)


@frozen
class Difference:
    name: str
    change: str
    packages: tuple[str, str] | None = None
    """If both images have the package: its key in the old image, and in the new one."""

    def __str__(self) -> str:
        return f"{self.name}: {self.change}"


def pin_differences(old: Mapping[str, str], new: Mapping[str, str]) -> list[Difference]:
    return [
        Difference(name, f"{old.get(name, 'absent')} -> {new.get(name, 'absent')}")
        for name in _differing_keys(old, new)
    ]


def differences(
    old: Summary, new: Summary, contents: Contents, *, environment: bool = False
) -> list[Difference]:
    """Compares two summaries.

    `contents` belongs to the new image. With `environment`, the user's own files are ignored.
    """
    pins = pin_differences(old.pins, new.pins)
    ranked = [(_PIN, pin) for pin in pins if not (environment and pin.name.startswith("/"))]
    ranked += _package_differences(old.packages, new.packages, contents)
    ranked += [
        (_CONFIG, Difference("the configuration", f"{key} differs"))
        for key in _differing_keys(old.config, new.config)
    ]
    for place in () if environment else _differing_keys(old.files, new.files):
        name = "the manifest and lock" if place == skeleton.RECORD else place
        both = (place, place) if place in old.files and place in new.files else None
        change = "changed" if both else "added" if place in new.files else "removed"
        rank = _RECORD if place == skeleton.RECORD else _USER_FILES
        ranked.append((rank, Difference(name, change, both)))
    return [difference for _, difference in sorted(ranked, key=lambda pair: pair[0])]


def _differing_keys(old: Mapping[str, str], new: Mapping[str, str]) -> list[str]:
    return sorted(name for name in old.keys() | new.keys() if old.get(name) != new.get(name))


def _package_differences(
    old: Mapping[str, str], new: Mapping[str, str], contents: Contents
) -> Iterator[tuple[int, Difference]]:
    """Yields each difference with its rank. Lower ranks are listed first."""
    changed = [
        package
        for package in contents.packages
        if package in new and new[package] != old.get(package)
    ]
    removed = [package for package in old if package not in new]
    for package in changed:
        name = label(package)
        before = next(
            (
                other
                for other in removed
                if _name_without_version(other) == _name_without_version(package)
            ),
            None,
        )
        if package == ROOT:
            yield _ROOT, Difference("the system's own files", "changed", (ROOT, ROOT))
        elif package in old:
            change = "other bytes from the same inputs"
            yield _BYTES, Difference(name, change, (package, package))
        elif before is None:
            yield _ADDED_OR_REMOVED, Difference(name, "added")
        else:
            removed.remove(before)
            change = "built from other inputs" if label(before) == name else f"was {label(before)}"
            is_dependent = _links_into(contents, package, changed) or name == "nixgen-selftest"
            yield (
                _DEPENDENT if is_dependent else _REBUILT,
                Difference(name, change, (before, package)),
            )
    yield from ((_ADDED_OR_REMOVED, Difference(label(package), "removed")) for package in removed)


def _name_without_version(package: str) -> str:
    """As in Nix, the version starts at the first dash that is followed by a digit."""
    return re.split(r"-(?=\d)", label(package))[0]


def _links_into(contents: Contents, package: str, others: list[str]) -> bool:
    links = (file for file in contents.packages[package].values() if file.kind == "link")
    targets = {file.content.removeprefix("/nix/store/").partition("/")[0] for file in links}
    return bool(targets & {*others} - {package})
