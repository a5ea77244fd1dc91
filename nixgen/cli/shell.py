import sys

import click

from nixgen.cli.options import directory_option, project_folder, target_names
from nixgen.cli.running import enter_environment


@click.command(options_metavar="[OPTIONS] [-- COMMAND]")
@directory_option
@click.option(
    "--build",
    "name",
    metavar="NAME",
    shell_complete=target_names,
    help="Enter the build environment of this package instead, with its source unpacked.",
)
@click.argument("command", nargs=-1, metavar="")
def shell(name: str | None, command: tuple[str, ...]) -> None:
    """Open a shell, or run COMMAND, in the project's environment on this host."""
    if name is None:
        enter_environment(command)
        return

    from nixgen.workflows.build import locked_flake

    with locked_flake(project_folder(), with_image=False) as flake:
        sys.exit(flake.enter_build(name, command))
