import click

from nixgen.cli.options import directory_option, project_folder
from nixgen.host import console
from nixgen.workflows.init import TEMPLATES, init_from_files, init_from_template


@click.command()
@directory_option
@click.option("--from", "source", metavar="FILE", help="Take the Python packages from this file.")
@click.option(
    "--template",
    type=click.Choice(TEMPLATES),
    help="Ignore the folder's files. Where there are none to start from, the default is cuda.",
)
def init(source: str | None, template: str | None) -> None:
    """Write a nixgen.toml for the project in this folder, or a commented one to start from."""
    if source and template:
        raise click.UsageError("--from and --template exclude each other")
    manifest = None if template else init_from_files(project_folder(), source)
    manifest = manifest or init_from_template(project_folder(), template or "cuda")
    console.say(f"Wrote {manifest}. Next: nixgen lock && nixgen build")
