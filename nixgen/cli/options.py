"""What all commands share."""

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
