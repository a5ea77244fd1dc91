"""The kinds of value that several tables share, each with its check and its other spellings."""

from collections.abc import Callable
from typing import Annotated

from attrs import frozen

from nixgen.manifest import values


@frozen
class Also:
    """Another way to write a value: one of type `kind` is first passed through `expand`."""

    kind: type
    expand: Callable[..., object]


def _lines(lines: list[object]) -> str:
    return "\n".join(map(str, lines))


def _ssh_lines(settings: dict[str, object]) -> str:
    def word(value: object) -> object:
        if isinstance(value, list):
            return " ".join(map(str, value))
        return ("yes" if value else "no") if isinstance(value, bool) else value

    return _lines([f"{key} {word(value)}" for key, value in settings.items()])


Address = Annotated[str, values.address]
CondaSpec = Annotated[str, values.conda_spec]
LocalPath = Annotated[str, values.relative_path]
Mirrors = Annotated[
    dict[Annotated[str, values.mirror_name], Annotated[str, values.mirror]], values.mirrors
]
PackageName = Annotated[str, values.package_name]
Repository = Annotated[str, values.repository]
Requirement = Annotated[str, values.requirement]
Revision = Annotated[str, values.revision]
Variables = dict[Annotated[str, values.variable_name], Annotated[str, Also(int, str)]]
Settings = dict[Annotated[str, values.setting_name], Annotated[str, Also(int, str)]]
SshConfig = Annotated[str, Also(dict, _ssh_lines), Also(list, _lines)]
Words = Annotated[tuple[str, ...], Also(str, lambda word: [word])]
