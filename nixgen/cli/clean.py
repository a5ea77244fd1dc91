from pathlib import Path

import attrs
import click

from nixgen.cli.options import directory_option, echo_json, json_option, project_folder


@click.command()
@directory_option
@click.option("--dry-run", is_flag=True, help="Say what would be freed, and remove nothing.")
@click.option(
    "--forget",
    metavar="DIR",
    multiple=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="Also free what only this project needs. May be repeated.",
)
@click.option(
    "--jobs-ended", is_flag=True, help="Count the jobs that this host cannot ask about as ended."
)
@click.option("--indexes", is_flag=True, help="Also free what `lock --offline` resolves from.")
@json_option
def clean(
    dry_run: bool, forget: tuple[Path, ...], jobs_ended: bool, indexes: bool, as_json: bool
) -> None:
    """Free what no project or running job needs, in the store and in nixgen's cache."""
    from nixgen.workflows.clean import clean as free

    folder = project_folder()
    report = free(
        folder,
        forget=[folder / path for path in forget],
        jobs_ended=jobs_ended,
        indexes=indexes,
        dry_run=dry_run,
    )
    if as_json:
        echo_json(attrs.asdict(report))
        return
    forgot, freed = ("Would forget", "Would free") if dry_run else ("Forgot", "Freed")
    lines = [
        *(f"Keeping {project}" for project in report.kept),
        *(f"{forgot} {project}" for project in report.forgotten),
        *report.notes,
        f"{freed} {report.store} from the store, and {report.cache} from the cache",
    ]
    click.echo("\n".join(lines))
