import click

from nixgen.cli.options import directory_option, project_folder
from nixgen.host import console
from nixgen.workflows.init import TEMPLATES, init_from_template


@click.command()
@directory_option
@click.option("--template", type=click.Choice(TEMPLATES), default="cuda", show_default=True)
def init(template: str) -> None:
    """Write a commented nixgen.toml that builds as it stands."""
    manifest = init_from_template(project_folder(), template)
    console.say(f"Wrote {manifest}. Next: nixgen lock && nixgen build")
