"""Groups store paths into layers, so that a small change repacks little."""

import zlib

from attrs import evolve

from nixgen.lock.model import Layer, Lock, Packages, PythonPackage
from nixgen.lock.roles import TRAITS, PrefixId, Role

_LARGE_BYTES = 8_000_000
_MOST_LARGE = 57
_MOST_LIBRARIES = 12
_BUCKETS = 16
_VARIANT_BUCKETS = 8


def plan_layers(packages: Packages, default: Lock | None) -> tuple[Layer, ...]:
    """What changes least comes first, as a runtime unpacks again all that follows a new layer.

    `default` is the default variant's lock, if these are the packages of another.
    """
    present = {prefix.id for prefix in packages.image_prefixes}
    groups: dict[str, list[PrefixId]] = {}
    for role, traits in TRAITS.items():
        if traits.layer and PrefixId(role) in present:
            groups.setdefault(traits.layer, []).append(PrefixId(role))
    layers = [
        Layer(name=name, glibc=PrefixId(Role.RUNTIME) in group, prefixes=tuple(group))
        for name, group in groups.items()
    ]

    # A library's own layer also holds the conda packages that it needs.
    for name, library in list(packages.libraries.items())[:_MOST_LIBRARIES]:
        depends = tuple({PrefixId(Role.DEPENDS, library.as_owner)} & present)
        layers.append(Layer(name=f"library-{name}", prefixes=depends, libraries=(name,)))

    layers += _python_layers(packages, default)
    if PrefixId(Role.TOOLS) in present:
        layers.append(Layer(name="tools", prefixes=(PrefixId(Role.TOOLS),)))
    return tuple(layers)


def _python_layers(packages: Packages, default: Lock | None) -> list[Layer]:
    """What a variant adds goes above the default's layers, and so changes none of them."""
    own = packages.python_packages
    if not (
        default
        and default.python
        and packages.python
        and default.python.version == packages.python.version
    ):
        return _cut(list(own.values()), _MOST_LARGE, "wheels", _BUCKETS)

    def is_common(name: str) -> bool:
        one, other = own.get(name), default.python_packages[name]
        return bool(one and (one.pin, one.wheel) == (other.pin, other.wheel))

    cut = (evolve(one, python=tuple(filter(is_common, one.python))) for one in default.image.layers)
    common = [layer for layer in cut if layer.python]
    placed = {name for layer in common for name in layer.python}
    room = _MOST_LARGE - sum(layer.name == f"python-{layer.python[0]}" for layer in common)
    added = [package for name, package in own.items() if name not in placed]
    return [*common, *_cut(added, room, "variant-wheels", _VARIANT_BUCKETS)]


def _cut(wheels: list[PythonPackage], most_alone: int, title: str, count: int) -> list[Layer]:
    large = sorted(filter(_is_large, wheels), key=lambda p: (p.wheel is None, -_size(p), p.name))
    alone = [package.name for package in large[:most_alone]]

    # By a hash of the name, so that a new package joins one bucket and moves no other.
    buckets: dict[int, list[str]] = {}
    for package in wheels:
        if package.name not in alone:
            buckets.setdefault(zlib.crc32(package.name.encode()) % count, []).append(package.name)
    return [
        *(Layer(name=f"python-{name}", python=(name,)) for name in alone),
        *(Layer(name=f"{title}-{n:02}", python=tuple(buckets[n])) for n in sorted(buckets)),
    ]


def _size(package: PythonPackage) -> int:
    return (package.wheel.size or 0) if package.wheel else 0


def _is_large(package: PythonPackage) -> bool:
    if package.wheel and package.wheel.size is None:
        # PyTorch's index gives no sizes.
        return package.name.startswith(("torch", "triton", "nvidia-"))
    return package.build is not None or _size(package) >= _LARGE_BYTES
