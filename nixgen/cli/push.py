import click

from nixgen import console
from nixgen.cli.options import directory_option, project_folder


@click.command()
@directory_option
@click.argument("reference", metavar="REF")
@click.argument("arguments", nargs=-1, metavar="[-- NIX ARGS]")
def push(reference: str, arguments: tuple[str, ...]) -> None:
    """Build the image, send the layers that the registry lacks, and print NAME@DIGEST."""
    from nixgen.building import locked_flake
    from nixgen.image.places import Registry
    from nixgen.verifying import built_image

    with (
        locked_flake(project_folder(), arguments) as flake,
        built_image(flake, None, from_nothing=False) as image,
    ):
        registry = Registry(reference)
        if registry.reference == registry.repository:
            registry = Registry(f"{registry}:{flake.project.manifest.image.tag}")
        with console.working(f"Pushing {registry}"):
            registry.push(image)
        click.echo(f"{registry.repository}@{image.digest}")
