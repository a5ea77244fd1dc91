"""Reads conda's environment.yml. Each key is either honoured or rejected."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import yaml
from attrs import define

from nixgen.errors import InputError, Line, Problems, refusal
from nixgen.manifest.python.requirements import Environment, has_environment_name
from nixgen.manifest.text import read_bytes
from nixgen.values import checks
from nixgen.values.addresses import without_secrets
from nixgen.values.checks import InvalidValueError

_MAX_MEGABYTES = 4
# These say where conda, or conda-lock, puts the environment, and not what is in it.
_OF_NO_CONCERN = ("name", "prefix", "category", "platforms")
_KEYS = ("channels", "dependencies", "variables", *_OF_NO_CONCERN)
# mamba's `sel(SYSTEM): spec`.
_SELECTORS = {"sel(linux)": True, "sel(unix)": True, "sel(osx)": False, "sel(win)": False}
_OTHER_CHANNEL = (
    "Remove it. conda-forge has most packages under the same names, and others can go under `pip:`."
    " For a mirror of conda-forge, use [mirrors] in nixgen.toml."
)


def is_environment(path: Path) -> bool:
    """Whether this is a file for `conda env create`, which need not be one that nixgen accepts."""
    if not (has_environment_name(path.name) and path.is_file()):
        return False
    try:
        top = _parse(path.parent, path.name)
    except InputError:
        return False
    listed = next((value for key, value in top.value if key.value == "dependencies"), None)
    # A Helm chart has `dependencies` too, and each of them is a mapping.
    return isinstance(listed, yaml.SequenceNode) and any(
        isinstance(item, yaml.ScalarNode) or [key for key, _ in _pairs(item) if key.value == "pip"]
        for item in listed.value
    )


def read_environment(root: Path, name: str, problems: Problems) -> Environment:
    reader = _Reader(name, problems, Environment())
    reader.read(_parse(root, name))
    return reader.found


def _parse(root: Path, name: str) -> yaml.MappingNode:
    """As nodes, which have lines and keep `3.10` as it is written."""
    try:
        top = yaml.compose(read_bytes(root, name, _MAX_MEGABYTES), yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        line = Line(name, error.problem_mark.line + 1 if error.problem_mark else None)
        way_out = "Correct it. Indent with spaces, and quote a value that has `: ` in it."
        raise refusal(line, f"this is not valid YAML: {error.problem}", way_out) from None
    except yaml.YAMLError:
        cause = "this is neither UTF-8 text, nor UTF-16 with a byte order mark"
        raise refusal(Line(name), cause, "Save the file as UTF-8.") from None
    except RecursionError:
        raise refusal(Line(name), "its values are nested too deeply", "Flatten them.") from None
    if not isinstance(top, yaml.MappingNode) or "dependencies" not in (
        k.value for k, _ in top.value
    ):
        cause = "this is not a conda environment, as it has no `dependencies`"
        raise refusal(Line(name), cause, "Name the file that `conda env create` would take.")
    return top


def _pairs(node: yaml.Node) -> list[tuple[yaml.Node, yaml.Node]]:
    return node.value if isinstance(node, yaml.MappingNode) else []


@define
class _Reader:
    name: str
    problems: Problems
    found: Environment

    def read(self, top: yaml.MappingNode) -> None:
        for key, line, value in self._entries(top, "the file"):
            with self._at(line):
                if key not in _KEYS:
                    way_out = f"Remove it. {checks.suggestion(key, _KEYS)}"
                    raise InvalidValueError(f"an environment has no key {key!r}", way_out)
                if key == "channels":
                    self._read_channels(value)
                elif key == "dependencies":
                    self._read_dependencies(value)
                elif key == "variables":
                    self._read_variables(value)

    def _read_channels(self, node: yaml.Node) -> None:
        for item in _items(node, "channels"):
            with self._at(self._line(item)):
                if (channel := _text(item, "a channel")) not in ("conda-forge", "nodefaults"):
                    raise _other_channel(channel)

    def _read_dependencies(self, node: yaml.Node) -> None:
        for item in _items(node, "dependencies"):
            if not isinstance(item, yaml.MappingNode):
                self._read_spec(item)
                continue
            for key, line, value in self._entries(item, "a dependency"):
                with self._at(line):
                    if key == "pip":
                        self._read_pip(value)
                    elif key not in _SELECTORS:
                        way_out = "Write a conda package, or `pip:` with a list."
                        raise InvalidValueError(f"`{key}:` is not a dependency", way_out)
                    elif _SELECTORS[key]:
                        self._read_spec(value)

    def _read_spec(self, node: yaml.Node) -> None:
        with self._at(line := self._line(node)):
            channel, _, spec = _text(node, "a conda package").rpartition("::")
            if channel and not re.fullmatch(r"conda-forge(/(noarch|linux-\w+))?", channel):
                raise _other_channel(channel)
            self.found.specs.append((checks.conda_spec(spec), line))

    def _read_pip(self, node: yaml.Node) -> None:
        for item in _items(node, "pip"):
            with self._at(line := self._line(item)):
                self.found.pip.append((_text(item, "a line for pip"), line))

    def _read_variables(self, node: yaml.Node) -> None:
        for key, line, value in self._entries(node, "variables"):
            with self._at(line):
                if not isinstance(value, yaml.ScalarNode) or "\0" in value.value:
                    raise InvalidValueError(f"the value of {key} is not text", "Give it one value.")
                self.found.variables[checks.variable_name(key)] = value.value, line

    def _entries(self, node: yaml.Node, what: str) -> Iterator[tuple[str, Line, yaml.Node]]:
        if not isinstance(node, yaml.MappingNode) and not _is_empty(node):
            raise InvalidValueError(f"{what} must be a mapping", "Write `NAME: value` lines.")
        seen: set[str] = set()
        for key, value in _pairs(node):
            line = self._line(key)
            if not isinstance(key, yaml.ScalarNode):
                self.problems.add(line, "this key is not text", "Remove it.")
            elif key.value in seen:
                self.problems.add(line, f"{key.value} stands twice in {what}", "Merge the two.")
            else:
                seen.add(key.value)
                yield key.value, line, value

    def _line(self, node: yaml.Node) -> Line:
        return Line(self.name, node.start_mark.line + 1)

    @contextmanager
    def _at(self, line: Line) -> Iterator[None]:
        try:
            yield
        except InvalidValueError as error:
            self.problems.add(line, error.cause, error.way_out)


def _other_channel(channel: str) -> InvalidValueError:
    cause = (
        f"the channel {without_secrets(channel)} is not supported, as nixgen uses only conda-forge"
    )
    return InvalidValueError(cause, _OTHER_CHANNEL)


def _is_empty(node: yaml.Node) -> bool:
    return isinstance(node, yaml.ScalarNode) and node.value in ("", "~", "null")


def _items(node: yaml.Node, key: str) -> list[yaml.Node]:
    if not isinstance(node, yaml.SequenceNode) and not _is_empty(node):
        raise InvalidValueError(f"{key} must be a list", "Start each entry with `- `.")
    return [item for item in node.value if not _is_empty(item)] if not _is_empty(node) else []


def _text(node: yaml.Node, what: str) -> str:
    if not isinstance(node, yaml.ScalarNode):
        raise InvalidValueError(
            f"this is not {what}", "Write one on each line, or put it in quotes."
        )
    return str(node.value).strip()
