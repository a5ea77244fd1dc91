import click

from nixgen.cli.options import directory_option, nix_arguments, project_folder, variant_option


@click.command()
@directory_option
@variant_option()
@click.argument("reference", metavar="REF")
@click.option(
    "--format",
    "kind",
    type=click.Choice(("oci", "docker")),
    default="oci",
    help="The kind of manifest. Docker's has another digest.",
)
@nix_arguments
def push(variant: str | None, reference: str, kind: str, arguments: tuple[str, ...]) -> None:
    """Build the image, send the layers that the registry lacks, and print NAME@DIGEST."""
    from nixgen.workflows.ship import push_to_registry

    click.echo(push_to_registry(project_folder(), variant, reference, kind, arguments))
