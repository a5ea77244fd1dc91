"""Writes the draft as TOML, followed by comments on all that it lacks or changes."""

import re
import textwrap
from collections.abc import Callable, Iterator
from typing import Any

import attrs
import tomlkit
from tomlkit.items import Item, Table

from nixgen.importers.dockerfile import secrets
from nixgen.importers.dockerfile.draft import Draft
from nixgen.importers.dockerfile.ledger import Ledger, Outcome, Step
from nixgen.importers.dockerfile.secrets import REASON, holds_secret, writes_secret
from nixgen.importers.dockerfile.words import UNKNOWN
from nixgen.manifest.model import Manifest

_WIDTH = 96
_ORDER = [field.name.replace("_", "-") for field in attrs.fields(Manifest)]
_FIRST = ("version", "git", "rev", "url", "path")
_PARENTS = ("native", "extensions")


def render(draft: Draft, ledger: Ledger, floating: list[str], file: str) -> str:
    document = tomlkit.document()
    header = [f"Drafted by `nixgen import` from {file}. Read the comments at the end."]
    for line in [*header, *ledger.summary()]:
        document.add(_comment(line))
    document.add(tomlkit.nl())
    for key, value in sorted(
        draft.extension_table_for().items(), key=lambda pair: _ORDER.index(pair[0])
    ):
        document.add(key, _table(key, value) if isinstance(value, dict) else value)

    def steps(outcome: Outcome) -> list[Step]:
        return [step for step in ledger.steps if step.outcome is outcome]

    changed = [step for step in ledger.steps if step.in_draft and step.differences]
    sections = {
        "NOT CARRIED OVER": _by_step(steps(Outcome.LEFT), lambda step: step.left_because),
        "CARRIED OVER, WITH A DIFFERENCE": _by_step(changed, lambda step: step.differences),
        "FLOATING: THE DOCKERFILE PINS NO VERSION": (w for f in floating for w in _wrapped(f, "")),
        "NOT NEEDED IN A NIX IMAGE": _by_reason(steps(Outcome.NEEDLESS)),
    }
    for title, section in sections.items():
        if lines := list(section):
            document.add(tomlkit.nl())
            for line in [f"---- {title}", *lines]:
                document.add(_comment(line))
    return tomlkit.dumps(document)


def _table(name: str, values: dict[str, Any]) -> Table:
    table = tomlkit.table(is_super_table=name in _PARENTS or None)
    nested = {
        key: value
        for key, value in values.items()
        if isinstance(value, dict) and name != "files" and key not in ("user", "config-settings")
    }
    for key in sorted(values, key=lambda key: key not in _FIRST):
        if key in ("script", "pre-build") and name not in ("env", "labels"):
            table.add(key, tomlkit.string(values[key], multiline=True))
        elif key not in nested:
            table.add(key, _inline(values[key]))
    for key, value in nested.items():
        table.add(key, _table(key, value))
    return table


def _inline(value: Any) -> Item:
    if isinstance(value, dict):
        table = tomlkit.inline_table()
        table.update(value)
        return table
    if isinstance(value, list):
        array = tomlkit.array()
        array.extend(map(_inline, value))
        return array.multiline(len(array.as_string()) > _WIDTH - 16)
    item: Item = tomlkit.item(value)
    return item


def _comment(line: str) -> Item:
    printable = re.sub(r"[\x00-\x1f\x7f]", " ", line.replace(UNKNOWN, "..."))
    return tomlkit.comment(secrets.without_credentials(printable))


def _shown(step: Step) -> list[str]:
    is_command = step.instruction.keyword != "COPY"
    is_left_for_one = is_command and REASON in (*step.left_because, *step.former_reasons)
    if is_left_for_one or holds_secret(step.text) or writes_secret(step.text):
        name = re.match(r"((ENV|ARG|LABEL) [\w.-]+|\w*)", step.text)
        return [f"{name[0] if name else ''} ... (not shown, as it may hold a secret)"]
    return [re.sub(r"(?<=\S)\s+", " ", line) for line in step.text.splitlines()]


def _wrapped(text: str, indent: str) -> list[str]:
    return textwrap.wrap(
        text,
        _WIDTH,
        initial_indent=indent,
        subsequent_indent=f"{indent}    ",
        break_long_words=False,
        break_on_hyphens=False,
    )


def _quoted(step: Step, indent: str) -> Iterator[str]:
    first, *rest = _shown(step)
    yield from _wrapped(f"line {step.instruction.line.number}: {first}", indent)
    for line in rest:
        yield from _wrapped(line, f"{indent}    ")


def _by_step(steps: list[Step], remarks: Callable[[Step], list[str]]) -> Iterator[str]:
    for step, following in zip(steps, [*steps[1:], None], strict=False):
        yield from _quoted(step, "")
        if following is None or remarks(following) != remarks(step):
            for remark in remarks(step):
                yield from _wrapped(f"-> {remark}", "  ")


def _by_reason(steps: list[Step]) -> Iterator[str]:
    for reason in dict.fromkeys(step.needless_because for step in steps):
        yield from _wrapped(f"{reason}:", "")
        for step in steps:
            if step.needless_because == reason:
                yield from _quoted(step, "  ")
