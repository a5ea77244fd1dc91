"""Reads requirements files with pip's parser. Each option is either honoured or rejected."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pip_requirements_parser as pip
from attrs import Factory, define
from packaging.utils import canonicalize_name

from nixgen.errors import Line, Place, Problems, refusal
from nixgen.manifest.model import Index
from nixgen.manifest.python.local_requirements import local_requirement
from nixgen.manifest.python.requirements import RequirementEntry, Requirements, has_environment_name
from nixgen.manifest.python.wheel_folders import url_of_folder, written_folder
from nixgen.manifest.text import not_utf8_error, read_bytes
from nixgen.values import checks
from nixgen.values.checks import InvalidValueError

# With --hash, a package may have hundreds of lines.
_MAX_MEGABYTES = 16
_MAX_FILES = 100

_BUILD_OPTION_HINT = "Put build options in a [python.extensions.NAME] table."
_WAYS_OUT = {
    "--prefer-binary": "Write --only-binary with the packages that are not to be built.",
    **dict.fromkeys(
        ["-C", "--config-settings", "--global-option", "--install-option", "--no-build-isolation"],
        _BUILD_OPTION_HINT,
    ),
}
_PYLOCK = re.compile(r"pylock(\.[^.]+)?\.toml")
_OTHER_LOCKS = ("uv.lock", "poetry.lock", "pdm.lock")
_REMOTE_ADDRESS = re.compile(r"(?<![\w+])(?!file:)[\w+]+://\S+")


def read_files(root: Path, names: Sequence[str], found: Requirements, problems: Problems) -> None:
    reader = _FileReader(root, found, problems)
    for index, name in enumerate(names):
        reader.read(name, ("python", "requirements", index), as_constraints=False)
    if found.no_index:
        # As in pip, this also drops the indexes that other lines name.
        found.default_index = None
        found.indexes = [i for i in found.indexes if i.flat or i.url not in found.index_places]
    if reader.requires_hashes:
        listed = [w for w in (*found.packages, *found.constraints) if isinstance(w.place, Line)]
        hashed = {wanted.name for wanted in listed if wanted.hashes}
        for wanted in found.packages:
            if isinstance(wanted.place, Line) and wanted.name not in hashed:
                cause = f"{wanted.name} has no hash, but {reader.requires_hashes} requires hashes"
                problems.add(wanted.place, cause, "Add --hash, or remove --require-hashes.")


@define
class _FileReader:
    root: Path
    found: Requirements
    problems: Problems
    requires_hashes: Line | None = None
    _workdir: str = ""
    """Where pip would run. conda runs it beside the environment file."""
    _seen: set[tuple[str, bool]] = Factory(set)

    def read(self, name: str, included_from: Place, *, as_constraints: bool) -> None:
        if (name, as_constraints) in self._seen:
            return
        if not posixpath.isfile(self.root / name):
            self.problems.add(included_from, f"there is no file {name}", "Correct the path.")
            return
        if len(self._seen) == _MAX_FILES:
            cause = f"this makes more than {_MAX_FILES} requirements files"
            self.problems.add(included_from, cause, "Join some of them.")
            return
        self._seen.add((name, as_constraints))
        if self._is_taken_as_lock(name, included_from, as_constraints):
            return
        self.found.files.append(name)
        with self.problems.gathering():
            is_listed = not isinstance(included_from, Line)
            is_environment = is_listed and has_environment_name(name)
            if is_listed:
                self._workdir = posixpath.dirname(name) if is_environment else ""
            lines = self._pip_section(name) if is_environment else _logical_lines(self.root, name)
            for line, place in lines:
                try:
                    self._read_line(line, place, as_constraints)
                except InvalidValueError as error:
                    self.problems.add(place, error.cause, error.way_out)

    def _is_taken_as_lock(self, name: str, included_from: Place, as_constraints: bool) -> bool:
        """Notes a pylock.toml, and refuses other TOML files. False for any other file."""
        file = posixpath.basename(name)
        if _PYLOCK.fullmatch(file) and as_constraints:
            self.problems.add(included_from, "a lock cannot be a constraint", "Write -r for -c.")
        elif _PYLOCK.fullmatch(file):
            self.found.files.append(name)
            self.found.pylocks.append(name)
        elif file.endswith(".toml") or file in _OTHER_LOCKS:
            self.problems.add(
                included_from,
                f"{name} is neither a requirements file nor named pylock.toml or pylock.NAME.toml",
                "Export it as one of those. For a uv project, name its folder in python.project.",
            )
        else:
            return False
        return True

    def _pip_section(self, name: str) -> Iterator[tuple[str, Line]]:
        # Its parser is slow to import.
        from nixgen.manifest.python.environment_file import read_environment

        environment = read_environment(self.root, name, self.problems)
        self.found.environments.append(environment)
        for text, place in environment.pip:
            lines = pip.preprocess(text.expandtabs(1))
            yield from ((line.line, place) for line in lines if isinstance(line, pip.TextLine))

    def _read_line(self, line: str, place: Line, is_constraint: bool) -> None:
        if variable := re.search(r"\$\{\w+\}", _REMOTE_ADDRESS.sub("", line)):
            raise InvalidValueError(
                f"{variable[0]} would make the lock depend on the environment",
                "Write its value here. A variable may stand only inside an https:// address.",
            )
        text, options, editable = _split(line)
        if not text:
            for option, value in options.items():
                self._read_option(option, value, place)
            return
        hashes = _sha256s(options.pop("--hash", []))
        for option in options:
            way_out = _WAYS_OUT.get(option, "Put it on a line of its own, where it holds for all.")
            raise InvalidValueError(f"{option} cannot follow a requirement", way_out)

        local = local_requirement(
            self.root, text, place, hashes, editable=editable, workdir=self._workdir
        )
        if local is None:
            into = self.found.constraints if is_constraint else self.found.packages
            into.append(RequirementEntry(checks.requirement(text), place, hashes))
        elif is_constraint:
            cause = "a local path cannot be a constraint"
            raise InvalidValueError(cause, "Move this line to a requirements file.")
        else:
            # A path that is meant for another platform need not exist.
            if local.marker is None:
                local.check(self.root)
            self.found.local.append(local)

    def _read_option(self, option: str, value: Any, place: Line) -> None:
        found = self.found
        match option:
            case "--requirement" | "--constraint":
                for path in value:
                    name = _included_file(path, place)
                    self.read(name, place, as_constraints=option == "--constraint")
            case "--index-url":
                found.default_index = _index_address(option, value)
            case "--extra-index-url":
                for text in value:
                    self._add_index(Index(_index_address(option, text)), place)
            case "--find-links":
                for text in value:
                    self._add_index(Index(self._links(text, place), flat=True), place)
            case "--no-index":
                found.no_index = True
            case "--pre":
                found.prereleases = True
            case "--only-binary":
                _choose_format(value, found.only_binary, found.no_binary)
            case "--no-binary":
                _choose_format(value, found.no_binary, found.only_binary)
            case "--require-hashes":
                self.requires_hashes = place
            case "--hash":
                way_out = "End the line before it with a backslash."
                raise InvalidValueError("--hash belongs to no requirement here", way_out)
            case "--trusted-host" | "--use-feature":
                # These affect how pip downloads, not which files it chooses.
                pass
            case _:
                raise _unsupported(option)

    def _add_index(self, index: Index, place: Line) -> None:
        if all(index.url != other.url for other in self.found.indexes):
            self.found.index_places[index.url] = place
        self.found.indexes.append(index)

    def _links(self, text: str, place: Line) -> str:
        """As in pip, a folder is looked for beside the file first, and then where pip would run."""
        if (folder := written_folder(text)) is None:
            return checks.address(text)
        beside = posixpath.normpath(posixpath.join(posixpath.dirname(place.file), folder))
        if folder.startswith("../") or posixpath.isdir(self.root / beside):
            folder = beside
        else:
            folder = posixpath.join(self._workdir, folder)
        if Path(folder).is_relative_to(self.root):
            folder = str(Path(folder).relative_to(self.root))
        return url_of_folder(folder)


def _logical_lines(root: Path, name: str) -> Iterator[tuple[str, Line]]:
    try:
        text = pip.auto_decode(read_bytes(root, name, _MAX_MEGABYTES))
    except UnicodeDecodeError as error:
        raise not_utf8_error(name, error) from None
    except (LookupError, UnicodeError):
        cause = "its `coding` comment names no encoding of text"
        raise refusal(Line(name), cause, "Remove it, and save the file as UTF-8.") from None
    if "\0" in text:
        cause = "this is neither UTF-8 text, nor UTF-16 with a byte order mark"
        raise refusal(Line(name), cause, "Save the file as UTF-8.")
    # uv accepts tabs before options and spaces after a backslash, but pip's parser does not.
    tidy = "\n".join(line.expandtabs(1).rstrip() for line in text.splitlines())
    for line in pip.preprocess(tidy):
        if isinstance(line, pip.TextLine):
            yield line.line, Line(name, line.line_number)


def _split(line: str) -> tuple[str, dict[str, Any], bool]:
    """Returns the requirement, the options by their long names, and whether it is editable."""
    # uv writes markers after an editable path, and splitting into words would break them.
    unquoted = re.match(r"(-e|--editable)[=\s]+(?=[^\s\"'=-])", line)
    try:
        text, parsed, rest = pip.get_line_parser()(line[unquoted.end() :] if unquoted else line)
    except pip.OptionParsingError as error:
        report = error.msg.partition("error: ")[2].strip()
        if unknown := re.match(r"no such option: (\S+)", report):
            raise _unsupported(unknown[1]) from None
        raise InvalidValueError(report, "Correct the option.") from None
    except ValueError as error:
        cause = f"its options cannot be read: {str(error).lower()}"
        raise InvalidValueError(cause, "Check the quotes and backslashes.") from None
    options = {pip.OPT_BY_OPTIONS_DEST[key]: value for key, value in vars(parsed).items() if value}
    editables = options.pop("--editable", [])
    texts = [*filter(None, [text.strip()]), *editables]
    if rest or len(texts) > 1:
        raise InvalidValueError(
            "this line has more words than its options take, and pip would drop them",
            "Give each requirement and each option a line of its own.",
        )
    return "".join(texts), options, bool(unquoted or editables)


def _unsupported(option: str) -> InvalidValueError:
    way_out = _WAYS_OUT.get(option, "Remove it.")
    return InvalidValueError(f"the option {option} is not supported", way_out)


def _sha256s(hashes: list[str]) -> tuple[str, ...]:
    if not all(re.fullmatch(r"sha256:[0-9a-fA-F]{64}", digest) for digest in hashes):
        raise InvalidValueError("--hash takes only a SHA-256", "Write --hash=sha256:DIGEST.")
    return tuple(digest.removeprefix("sha256:").lower() for digest in hashes)


def _included_file(path: str, place: Line) -> str:
    if "://" in path:
        raise InvalidValueError(
            "-r and -c cannot take an address, as that file could change under the lock",
            "Save the file in the project, and name it by its path.",
        )
    return checks.relative_path(
        posixpath.join(posixpath.dirname(place.file), path.removeprefix("file:"))
    )


def _index_address(option: str, text: str) -> str:
    if not _REMOTE_ADDRESS.match(text):
        raise InvalidValueError(
            f"{option} takes only the address of a server",
            'Write one that starts with "https://", or name a folder of wheels with --find-links.',
        )
    return checks.address(text)


def _choose_format(lists: list[str], chosen: list[str], opposite: list[str]) -> None:
    """Applies --only-binary or --no-binary. As in pip, a later value overrides earlier ones."""
    for word in ",".join(lists).split(","):
        if word in (":all:", ":none:"):
            chosen.clear()
        else:
            checks.package_name(word)
        if word != ":none:":
            name = canonicalize_name(word)
            opposite[:] = [o for o in opposite if name not in (":all:", canonicalize_name(o))]
            chosen.append(word)
