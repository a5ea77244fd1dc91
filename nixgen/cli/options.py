"""What all commands share."""

import json
from pathlib import Path

import click


def _enter(context: click.Context, _parameter: click.Parameter, folder: Path | None) -> None:
    if folder:
        context.meta["folder"] = context.meta.get("folder", Path()) / folder


directory_option = click.option(
    "-C",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    callback=_enter,
    expose_value=False,
    help="The project's folder, if not the current one.",
)


def project_folder() -> Path:
    return Path(click.get_current_context().meta.get("folder", "."))


json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")

vendor_option = click.option(
    "--vendor",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="Take every input from this vendor folder, and use no network.",
)


def split_words(words: tuple[str, ...]) -> tuple[str | None, tuple[str, ...]]:
    """An optional name, and the arguments for Nix that follow it."""
    named = bool(words) and not words[0].startswith("-")
    return (words[0], words[1:]) if named else (None, words)


def echo_json(result: object) -> None:
    click.echo(json.dumps(result, indent=2))
