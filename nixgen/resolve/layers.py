"""Groups store paths into layers, so that a small change repacks little."""

import zlib

from nixgen.lock.model import Layer, Packages, PythonPackage
from nixgen.lock.roles import TRAITS, PrefixId, Role

_LARGE_BYTES = 8_000_000
_MOST_LARGE = 57
_MOST_LIBRARIES = 12
_BUCKETS = 16


def plan_layers(packages: Packages) -> tuple[Layer, ...]:
    """What changes least comes first, as a runtime unpacks again all that follows a new layer."""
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

    wheels = list(packages.python_packages.values())
    large = sorted(filter(_is_large, wheels), key=lambda p: (p.wheel is None, -_size(p), p.name))
    alone = [package.name for package in large[:_MOST_LARGE]]
    layers += [Layer(name=f"python-{name}", python=(name,)) for name in alone]

    # By a hash of the name, so that a new package joins one bucket and moves no other.
    buckets: dict[int, list[str]] = {}
    for package in wheels:
        if package.name not in alone:
            buckets.setdefault(zlib.crc32(package.name.encode()) % _BUCKETS, []).append(
                package.name
            )
    layers += [Layer(name=f"wheels-{n:02}", python=tuple(buckets[n])) for n in sorted(buckets)]
    if PrefixId(Role.TOOLS) in present:
        layers.append(Layer(name="tools", prefixes=(PrefixId(Role.TOOLS),)))
    return tuple(layers)


def _size(package: PythonPackage) -> int:
    return (package.wheel.size or 0) if package.wheel else 0


def _is_large(package: PythonPackage) -> bool:
    if package.wheel and package.wheel.size is None:
        # PyTorch's index gives no sizes.
        return package.name.startswith(("torch", "triton", "nvidia-"))
    return package.build is not None or _size(package) >= _LARGE_BYTES
