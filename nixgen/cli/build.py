import click

from nixgen.cli.options import directory_option, project_folder

_IMAGE = "default"


@click.command(options_metavar="[OPTIONS] [TARGET] [-- NIX ARGS]")
@directory_option
@click.option("--dry-run", is_flag=True, help="Say what would be compiled, and build nothing.")
@click.argument("words", nargs=-1, metavar="")
def build(dry_run: bool, words: tuple[str, ...]) -> None:
    """Build the image and print its digest, or build TARGET and print its path.

    TARGET is a flake output: env, cuda, python, stream, a library, or a compiled package.
    """
    from nixgen.building import locked_flake

    named = bool(words) and not words[0].startswith("-")
    with locked_flake(project_folder(), words[1:] if named else words) as flake:
        target = flake.target(words[0]) if named else _IMAGE
        if dry_run:
            click.echo("\n".join(flake.pending_work(target)))
        elif output := flake.build(target):
            click.echo((output / "digest").read_text().strip() if target == _IMAGE else output)
