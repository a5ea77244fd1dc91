import click
from click.shell_completion import get_completion_class

from nixgen.cli.options import directory_option


@click.command()
@directory_option
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the script that lets SHELL complete nixgen's commands and package names."""
    completion_class = get_completion_class(shell)
    assert completion_class is not None
    click.echo(
        completion_class(context.find_root().command, {}, "nixgen", "_NIXGEN_COMPLETE").source()
    )
