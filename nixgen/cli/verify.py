import sys
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import click

from nixgen.cli.options import (
    directory_option,
    echo_json,
    json_option,
    project_folder,
    split_words,
    vendor_option,
)
from nixgen.errors import NixgenError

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
    written, arguments = split_words(words)
    if written and (rebuild or vendor or arguments):
        raise click.UsageError("with IMAGE, nothing is built")

    from nixgen.oci.places import Image, image_at
    from nixgen.oci.summary import read_summary, write_summary
    from nixgen.stack.platforms import DEFAULT_PLATFORM
    from nixgen.workflows import verify as verifying
    from nixgen.workflows.build import locked_flake

    root = project_folder()
    expected = None if record else read_summary(root)
    if not (record or expected):
        raise NixgenError("there is no nixgen.sum", "Run `nixgen verify --record`.")
    with ExitStack() as stack:

        def build(from_nothing: bool) -> Image:
            flake = stack.enter_context(locked_flake(root, arguments))
            if record:
                flake.staged.files.check_that_a_clone_has_them()
            built = verifying.built_image(
                flake, vendor and root / vendor, from_nothing=from_nothing
            )
            return stack.enter_context(built)

        image = (
            image_at(written, root, DEFAULT_PLATFORM) if written else build(rebuild and not record)
        )
        if expected is None:
            expected = verifying.summary_to_record(image)
            image = build(True) if rebuild else image
        verdict = verifying.verify(image, expected, environment=environment)
    if record and verdict.matches:
        write_summary(root, expected)
    _report(verdict, as_json)
    sys.exit(0 if verdict.matches else 1)


def _report(verdict: "Verdict", as_json: bool) -> None:
    if as_json:
        found = [{"name": one.name, "change": one.change} for one in verdict.differences]
        digests = {"digest": verdict.digest, "expected": verdict.expected}
        echo_json(
            {"matches": verdict.matches, **digests, "differences": found, "files": verdict.files}
        )
    elif verdict.matches:
        click.echo(verdict.digest)
    else:
        click.echo("\n".join(verdict.explained()))
