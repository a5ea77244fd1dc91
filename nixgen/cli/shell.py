import sys

import click

from nixgen.cli.options import directory_option, project_folder


@click.command(options_metavar="[OPTIONS] [-- COMMAND]")
@directory_option
@click.option("--build", "name", metavar="NAME", required=True, help="A package that is compiled.")
@click.argument("command", nargs=-1, metavar="")
def shell(name: str, command: tuple[str, ...]) -> None:
    """Open a shell, or run COMMAND, in a package's build environment with its source unpacked."""
    from nixgen.building import locked_flake

    with locked_flake(project_folder()) as flake:
        sys.exit(flake.enter_build(name, command))
