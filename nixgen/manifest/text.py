"""Reads the user's text and TOML files, with clear errors for bad ones."""

import io
import tomllib
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import ParseError, TOMLKitError

from nixgen.errors import InputError, Line, refusal


def read_text(root: Path, name: str, max_megabytes: int = 4) -> str:
    content = read_bytes(root, name, max_megabytes)
    try:
        return io.TextIOWrapper(io.BytesIO(content), "utf-8-sig").read()
    except UnicodeDecodeError as error:
        raise not_utf8_error(name, error) from None


def read_bytes(root: Path, name: str, max_megabytes: int) -> bytes:
    limit = max_megabytes * 10**6
    try:
        with (root / name).open("rb") as file:
            content = file.read(limit + 1)
    except OSError as error:
        raise refusal(Line(name), f"cannot be read: {error.strerror}", "Check the path.") from None
    if len(content) > limit:
        cause = f"this is larger than {max_megabytes} MB, the most for such a file"
        raise refusal(Line(name), cause, "Check that it is the file that you mean.")
    return content


def not_utf8_error(name: str, error: UnicodeDecodeError) -> InputError:
    line = Line(name, error.object[: error.start].count(b"\n") + 1)
    return refusal(line, "this is not UTF-8 text", "Save the file as UTF-8.")


def parse_toml(text: str, name: str) -> dict[str, Any]:
    try:
        return tomlkit.parse(text).unwrap()
    except RecursionError:
        raise refusal(Line(name), "its values are nested too deeply", "Flatten them.") from None
    except TOMLKitError as error:
        cause = str(error).partition(" at line ")[0].rstrip(".")
        line = error.line if isinstance(error, ParseError) else _line_by_tomllib(text)
        way_out = "Correct it; text needs quotes, and a key or a table may stand only once."
        raise refusal(Line(name, line), f"this is not valid TOML: {cause}", way_out) from None


def _line_by_tomllib(text: str) -> int | None:
    """Asks tomllib for the error's line: tomlkit gives none for a duplicate key in a table."""
    try:
        tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        number = str(error).partition("at line ")[2].partition(",")[0]
        return int(number) if number else text.count("\n") + 1
    return None
