import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from nixgen.cli.options import (
    directory_option,
    echo_json,
    json_option,
    project_folder,
    split_name_and_nix_arguments,
    vendor_option,
)

if TYPE_CHECKING:
    from nixgen.workflows.verify import Verdict


@click.command(options_metavar="[OPTIONS] [IMAGE] [-- NIX ARGS]")
@directory_option
@click.option("--record", is_flag=True, help="Write nixgen.sum.")
@click.option("--rebuild", is_flag=True, help="Build in an empty store.")
@click.option("--environment", is_flag=True, help="Leave the files of [image.files] out.")
@vendor_option
@json_option
@click.argument("words", nargs=-1, metavar="")
def verify(
    record: bool,
    rebuild: bool,
    environment: bool,
    vendor: Path | None,
    as_json: bool,
    words: tuple[str, ...],
) -> None:
    """Compare this project's build, or IMAGE, with nixgen.sum. Exit 1 if they differ.

    IMAGE is an OCI layout's folder, or a reference in a registry.
    """
    image, arguments = split_name_and_nix_arguments(words)
    if image and (rebuild or vendor or arguments):
        raise click.UsageError("with IMAGE, nothing is built")

    from nixgen.workflows.verify import verify_project

    verdict = verify_project(
        project_folder(),
        image,
        record=record,
        rebuild=rebuild,
        environment=environment,
        vendor=vendor,
        nix_arguments=arguments,
    )
    _report(verdict, as_json)
    sys.exit(0 if verdict.matches else 1)


def _report(verdict: "Verdict", as_json: bool) -> None:
    if as_json:
        found = [{"name": d.name, "change": d.change} for d in verdict.differences]
        digests = {"digest": verdict.digest, "expected": verdict.expected}
        echo_json(
            {"matches": verdict.matches, **digests, "differences": found, "files": verdict.files}
        )
    elif verdict.matches:
        click.echo(verdict.digest)
    else:
        click.echo("\n".join(verdict.explained()))
