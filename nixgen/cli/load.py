import click

from nixgen.cli.options import directory_option, nix_arguments, project_folder, variant_option


@click.command()
@directory_option
@variant_option()
@click.option(
    "--engine",
    type=click.Choice(["docker", "podman"]),
    help="By default Podman if this host has it, else Docker.",
)
@nix_arguments
def load(variant: str | None, engine: str | None, arguments: tuple[str, ...]) -> None:
    """Build the image, give it to Podman or Docker, and print its name there."""
    from nixgen.workflows.ship import load_into_engine

    click.echo(load_into_engine(project_folder(), variant, engine, arguments))
