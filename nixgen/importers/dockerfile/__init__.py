"""Drafts a manifest from a Dockerfile, without running any of it."""

from collections.abc import Mapping
from pathlib import Path

from attrs import frozen

from nixgen.importers.dockerfile.checking import remove_invalid
from nixgen.importers.dockerfile.finishing import finish
from nixgen.importers.dockerfile.floating import floating_pins
from nixgen.importers.dockerfile.globs import read_ignored
from nixgen.importers.dockerfile.instructions import Interpreter
from nixgen.importers.dockerfile.ledger import Ledger
from nixgen.importers.dockerfile.parser import read_instructions
from nixgen.importers.dockerfile.rendering import render
from nixgen.importers.dockerfile.secrets import passwords_in
from nixgen.manifest.text import read_text


@frozen
class Imported:
    manifest: str
    ledger: Ledger
    floating: list[str]
    unused_arguments: list[str]


def import_dockerfile(
    root: Path, file: str, *, name: str, as_of: str | None, arguments: Mapping[str, str]
) -> Imported:
    """Drafts a manifest from `file`. `root` is the project's folder and the build context."""
    text = read_text(root, file)
    ignored = read_ignored(root, file)
    interpreter = Interpreter(root.resolve(), arguments, passwords_in(text), ignored)
    stage = interpreter.run(read_instructions(text, file))
    stage.draft.set(("name",), name)
    if as_of:
        stage.draft.set(("exclude-newer",), as_of)
    finish(stage)
    requirements = remove_invalid(stage.draft, stage.root)
    for entry in stage.draft.entries.values():
        for step in entry.steps:
            step.in_draft = True
    interpreter.leave_lost_stages()
    floating = floating_pins(stage.draft, requirements)
    manifest = render(stage.draft, interpreter.ledger, floating, Path(file).name)
    unused = sorted(arguments.keys() - interpreter.declared)
    return Imported(manifest, interpreter.ledger, floating, unused)
