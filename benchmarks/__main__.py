import click

from benchmarks.cold_lock import cold_lock
from benchmarks.daily_loop import daily_loop
from benchmarks.many_files import many_files
from benchmarks.scale import scale

_PARTS = {"loop": daily_loop, "lock": cold_lock, "scale": scale, "files": many_files}


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(list(_PARTS)))
def main(parts: tuple[str, ...]) -> None:
    """Print the table of docs/benchmark.md, or the rows of some PARTS."""
    click.echo("| Work | Measured | Goal | Met |\n|---|---|---|---|")
    for name in parts or _PARTS:
        for row in _PARTS[name]():
            click.echo(row)


main()
