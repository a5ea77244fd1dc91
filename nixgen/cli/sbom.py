import click

from nixgen.cli.options import directory_option, project_folder, variant_option


@click.command()
@directory_option
@variant_option()
def sbom(variant: str | None) -> None:
    """Print a CycloneDX bill of materials for the locked image."""
    from nixgen.manifest.project import load_project
    from nixgen.oci.sbom import sbom_text
    from nixgen.workflows.lock import current_lock

    project = load_project(project_folder(), variant)
    click.echo(sbom_text(project.manifest, current_lock(project, require_flake=False)), nl=False)
