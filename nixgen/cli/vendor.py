from pathlib import Path

import click

from nixgen.cli.options import directory_option, nix_arguments, project_folder


@click.command(options_metavar="[OPTIONS]")
@directory_option
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@nix_arguments
def vendor(folder: Path, arguments: tuple[str, ...]) -> None:
    """Copy every input to DIR, from which nixgen or Nix alone builds with no network."""
    from nixgen.workflows.build import locked_flake
    from nixgen.workflows.vendor import write_vendor

    with locked_flake(project_folder(), as_nix_does=True, arguments=arguments) as flake:
        count = write_vendor(flake, project_folder() / folder)
    click.echo(f"{folder} holds the project and its {count} inputs")
