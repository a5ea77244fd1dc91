"""The entries of `python.conda`, and which of them brings a package."""

from collections.abc import Mapping

from nixgen.errors import Keys
from nixgen.lock.model import CondaPackage, closure
from nixgen.manifest.model import Manifest
from nixgen.resolve.conda.solver import name_of


def listed_specs(manifest: Manifest) -> dict[str, Keys]:
    return {spec: ("python", "conda", n) for n, spec in enumerate(manifest.python_conda)}


def listed_for(name: str, manifest: Manifest, packages: Mapping[str, CondaPackage]) -> Keys:
    """The entry that names the package, or else the first that depends on it."""
    listed = [(name_of(spec), keys) for spec, keys in listed_specs(manifest).items()]
    naming = [keys for own, keys in listed if own == name]
    needing = [keys for own, keys in listed if name in closure([own], packages)]
    return [*naming, *needing, ("python", "conda")][0]
