import click

from nixgen.cli.options import directory_option, project_folder, variant_option


# Options end at the first word of COMMAND, so `nixgen run python -V` needs no `--`.
@click.command(
    "run", options_metavar="[OPTIONS] [--]", context_settings={"allow_interspersed_args": False}
)
@directory_option
@variant_option()
@click.argument("command", nargs=-1, required=True)
def run_command(variant: str | None, command: tuple[str, ...]) -> None:
    """Run COMMAND in the project's environment on this host, without a container."""
    from nixgen.workflows.run import exec_in_environment

    exec_in_environment(project_folder(), variant, command)
