import click

from nixgen.cli.init import name_for, new_manifest
from nixgen.cli.options import directory_option, project_folder
from nixgen.host import console
from nixgen.host.files import replace_files


def _day(_context: click.Context, _parameter: click.Parameter, text: str | None) -> str | None:
    from nixgen.values import checks

    try:
        return text and checks.moment(text) and text
    except checks.InvalidValueError as error:
        raise click.BadParameter(f"{error.cause}. {error.way_out}") from None


def _pairs(
    _context: click.Context, _parameter: click.Parameter, texts: tuple[str, ...]
) -> dict[str, str]:
    if any("=" not in text for text in texts):
        raise click.BadParameter("Write it as NAME=VALUE.")
    if any("\ud800" <= character <= "\udfff" for text in texts for character in text):
        raise click.BadParameter("This is not UTF-8 text.")
    return dict(text.partition("=")[::2] for text in texts)


@click.command("import")
@directory_option
@click.argument("dockerfile")
@click.option(
    "--as-of", metavar="DATE", callback=_day, help="Resolve floating pins as of this day."
)
@click.option(
    "--build-arg", "arguments", metavar="K=V", multiple=True, callback=_pairs, help="Set an ARG."
)
def import_(dockerfile: str, as_of: str | None, arguments: dict[str, str]) -> None:
    """Draft a nixgen.toml from DOCKERFILE, with a comment for each line that it lacks."""
    from nixgen.importers.dockerfile import import_dockerfile

    folder = project_folder()
    manifest = new_manifest(folder)
    imported = import_dockerfile(
        folder, dockerfile, name=name_for(folder), as_of=as_of, arguments=arguments
    )
    replace_files({manifest: imported.manifest.encode()})
    for name in imported.unused_arguments:
        console.warn(f"the Dockerfile has no ARG {name}")
    click.echo("\n".join(imported.ledger.summary()))
    if imported.floating:
        when = f"as of {as_of}" if as_of else "to the newest (--as-of DATE picks a day)"
        click.echo(
            "\n  ".join([f"Floating pins, which a lock resolves {when}:", *imported.floating])
        )
    console.say(f"Wrote {manifest}. Read the comments at its end. Next: nixgen lock")
