import click

from nixgen.cli.options import directory_option, nix_arguments, project_folder
from nixgen.host import console


@click.command()
@directory_option
@click.argument("reference", metavar="REF")
@nix_arguments
def push(reference: str, arguments: tuple[str, ...]) -> None:
    """Build the image, send the layers that the registry lacks, and print NAME@DIGEST."""
    from nixgen.oci.places import Registry
    from nixgen.workflows.build import locked_flake

    with locked_flake(project_folder(), arguments) as flake:
        image = flake.image()
        registry = Registry(reference, image.platform)
        if registry.reference == registry.repository:
            registry = Registry(f"{registry}:{flake.project.manifest.image.tag}", image.platform)
        with console.working(f"Pushing {registry}"):
            registry.push(image)
        click.echo(f"{registry.repository}@{image.digest}")
