from pathlib import Path

import click

from nixgen.cli.options import (
    directory_option,
    project_folder,
    split_words,
    target_names,
    vendor_option,
)

_IMAGE = "default"


@click.command(options_metavar="[OPTIONS] [TARGET] [-- NIX ARGS]")
@directory_option
@click.option("--dry-run", is_flag=True, help="Say what would be compiled, and build nothing.")
@vendor_option
@click.argument("words", nargs=-1, metavar="", shell_complete=target_names)
def build(dry_run: bool, vendor: Path | None, words: tuple[str, ...]) -> None:
    """Build the image and print its digest, or build TARGET and print its path.

    TARGET is a flake output: env, cuda, python, stream, a library, or a compiled package.
    """
    from nixgen.workflows.build import IMAGE_TARGETS, locked_flake

    named, arguments = split_words(words)
    with_image = (named or _IMAGE).removeprefix(".#").lower() in IMAGE_TARGETS
    with locked_flake(project_folder(), arguments, with_image=with_image) as flake:
        target = flake.target(named) if named else _IMAGE
        if vendor:
            from nixgen.workflows.vendor import vendored

            flake = vendored(flake, project_folder() / vendor, target)
        if dry_run:
            click.echo("\n".join(flake.pending_work(target)))
        elif output := flake.build(target):
            click.echo((output / "digest").read_text().strip() if target == _IMAGE else output)
