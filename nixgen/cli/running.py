from collections.abc import Sequence

import click

from nixgen.cli.options import REST_IS_A_COMMAND, directory_option, project_folder


@click.command("run", options_metavar="[OPTIONS] [--]", context_settings=REST_IS_A_COMMAND)
@directory_option
@click.argument("command", nargs=-1, required=True)
def run_command(command: tuple[str, ...]) -> None:
    """Run COMMAND in the project's environment on this host, without a container."""
    enter_environment(command)


def enter_environment(command: Sequence[str]) -> None:
    from nixgen.workflows.build import locked_flake

    with locked_flake(project_folder(), with_image=False) as flake:
        program = f"{flake.activation()}/bin/nixgen-run"
    flake.nix.become([program, *command], NIXGEN_PROJECT=str(flake.project.root))
