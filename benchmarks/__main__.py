import json
from collections.abc import Callable
from functools import partial
from pathlib import Path

import click

from benchmarks.cold_lock import cold_lock
from benchmarks.daily_loop import with_dockerfile, with_nixgen
from benchmarks.floor import floor
from benchmarks.many_files import many_files
from benchmarks.measuring import Figures
from benchmarks.scale import scale
from benchmarks.table import table

_RESULTS = Path(".cache/benchmark")
_PARTS = ("nixgen", "uv", "pip", "floor", "lock", "scale", "files")


@click.command()
@click.option("--again", is_flag=True, help="Also measure the parts that already have a result.")
@click.option("--nixpkgs", metavar="REF", help="In the part nixgen, also time this dockerTools.")
@click.argument("parts", nargs=-1, type=click.Choice(_PARTS))
def main(parts: tuple[str, ...], again: bool, nixpkgs: str | None) -> None:
    """Measure PARTS, or all, and print the table of docs/benchmark.md from every result so far.

    Each result is kept in .cache/benchmark, so an interrupted run can be started again.
    """
    measure: dict[str, Callable[[], Figures]] = {
        "nixgen": partial(with_nixgen, nixpkgs),
        "uv": partial(with_dockerfile, "uv"),
        "pip": partial(with_dockerfile, "pip"),
        "floor": floor,
        "lock": cold_lock,
        "scale": scale,
        "files": many_files,
    }
    _RESULTS.mkdir(parents=True, exist_ok=True)
    for name in parts or _PARTS:
        if again or not (_RESULTS / f"{name}.json").exists():
            (_RESULTS / f"{name}.json").write_text(json.dumps(measure[name](), indent=2))
    results = {file.stem: json.loads(file.read_text()) for file in _RESULTS.glob("*.json")}
    figures = {f"{part} {name}": value for part in results for name, value in results[part].items()}
    click.echo("\n".join(table(figures)))


main()
