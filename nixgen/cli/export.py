from pathlib import Path

import click

from nixgen.cli.options import directory_option, nix_arguments, project_folder
from nixgen.errors import Line, refusal

_FORMATS = ("oci-archive", "docker-archive", "sif", "sqsh")


@click.command()
@directory_option
@click.option(
    "--format", "kind", type=click.Choice(_FORMATS), help="By default FILE's, if .sif or .sqsh."
)
@click.option(
    "-o", "--output", metavar="FILE", required=True, type=click.Path(dir_okay=False, path_type=Path)
)
@nix_arguments
def export(kind: str | None, output: Path, arguments: tuple[str, ...]) -> None:
    """Build the image, and write it as one file: for Docker, Podman, Apptainer or enroot."""
    kind, file = kind or output.suffix.removeprefix("."), project_folder() / output
    if kind not in _FORMATS:
        raise click.UsageError(f"give --format, as one of {', '.join(_FORMATS)}")
    if not file.parent.is_dir() or (file.exists() and not file.is_file()):
        raise click.UsageError(f"{file} must be a regular file, in a folder that exists")

    from nixgen.oci.exports import export_image, is_an_export
    from nixgen.workflows.build import locked_flake

    if file.exists() and not is_an_export(file):
        raise refusal(
            Line(str(file)), "this file is no exported image", "Name another, or remove it."
        )
    with locked_flake(project_folder(), arguments) as flake:
        flake.staged.files.refuse_as_output(file, is_folder=False)
        export_image(flake.image(), flake.project.manifest.reference, kind, file)
    click.echo(file)
