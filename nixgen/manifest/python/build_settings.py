"""How a uv project says that a package is to be built, or what it requires."""

from collections.abc import Iterable, Mapping

from attrs import Factory, evolve, frozen
from packaging.utils import canonicalize_name, canonicalize_version

from nixgen.recipes.tables import BackendSettings, Extension
from nixgen.values.kinds import PackageName, Requirement

EVERY_PACKAGE = ":all:"


@frozen(kw_only=True)
class BuildSettings:
    is_isolated: bool = True
    """If not, uv builds it among the project's packages, and it may use some undeclared."""
    requires: tuple[str, ...] = ()
    as_in_image: tuple[str, ...] = ()
    """The names in `requires` that must have the image's versions."""
    env: dict[str, str] = Factory(dict)
    config_settings: BackendSettings = Factory(dict)

    def added_to(self, table: Extension) -> Extension:
        """The table's own settings win."""
        return evolve(
            table,
            build_requires=(*table.build_requires, *self.requires),
            env=self.env | table.env,
            config_settings=self.config_settings | table.config_settings,
        )


@frozen
class StatedMetadata:
    """An entry of uv's `dependency-metadata`."""

    name: PackageName
    version: str | None = None
    requires_dist: tuple[Requirement, ...] = ()
    requires_python: str | None = None
    provides_extra: tuple[str, ...] = ()
    provides_extras: tuple[str, ...] = ()


def build_settings_for(name: str, builds: Mapping[str, BuildSettings]) -> BuildSettings:
    general, own = builds.get(EVERY_PACKAGE, BuildSettings()), builds.get(name, BuildSettings())
    return evolve(
        own,
        is_isolated=own.is_isolated and general.is_isolated,
        config_settings=general.config_settings | own.config_settings,
    )


def metadata_for(
    name: str, version: str | None, entries: Iterable[StatedMetadata]
) -> StatedMetadata | None:
    """An entry with the version wins over one with none. With no `version`, any entry does."""
    fitting = [
        entry
        for entry in entries
        if canonicalize_name(entry.name) == name
        if not (version and entry.version)
        or canonicalize_version(entry.version) == canonicalize_version(version)
    ]
    return min(fitting, key=lambda entry: entry.version is None, default=None)
