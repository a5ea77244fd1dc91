import sys

import click

from nixgen.cli.options import complete_target, directory_option, project_folder, variant_option


@click.command(options_metavar="[OPTIONS] [-- COMMAND]")
@directory_option
@variant_option()
@click.option(
    "--build",
    "name",
    metavar="NAME",
    shell_complete=complete_target,
    help="Enter the build environment of this package instead, with its source unpacked.",
)
@click.argument("command", nargs=-1, metavar="")
def shell(variant: str | None, name: str | None, command: tuple[str, ...]) -> None:
    """Open a shell, or run COMMAND, in the project's environment on this host."""
    from nixgen.workflows.run import exec_in_environment, run_in_build

    if name is None:
        exec_in_environment(project_folder(), variant, command)
    sys.exit(run_in_build(project_folder(), variant, name, command))
