import click

from nixgen.cli.options import directory_option, nix_arguments, project_folder


@click.command()
@directory_option
@click.option(
    "--engine",
    type=click.Choice(["docker", "podman"]),
    help="By default Podman if this host has it, else Docker.",
)
@nix_arguments
def load(engine: str | None, arguments: tuple[str, ...]) -> None:
    """Build the image, give it to Podman or Docker, and print its name there."""
    from nixgen.oci.engines import find_engine, load_image
    from nixgen.workflows.build import locked_flake

    engine = find_engine(engine)
    with locked_flake(project_folder(), arguments) as flake:
        name = flake.project.manifest.reference
        load_image(flake.image(), name, engine)
    click.echo(name)
