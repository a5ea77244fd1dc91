import sys

import attrs
import click

from nixgen.cli.options import (
    directory_option,
    echo_json,
    json_option,
    project_folder,
    variant_option,
)


@click.command()
@directory_option
@variant_option("Compare the driver with only this variant, and not with all.")
@json_option
def doctor(variant: str | None, as_json: bool) -> None:
    """Say what this host has and lacks. Exit 1 if it cannot build."""
    from nixgen.workflows.doctor import examine

    findings = list(examine(project_folder(), variant))
    if as_json:
        echo_json([attrs.asdict(finding) for finding in findings])
    else:
        for finding in findings:
            click.echo(f"{finding.status:<6}{finding.subject:<12}{finding.found}")
            if finding.way_out:
                click.echo(f"{'':<18}{finding.way_out}")
    sys.exit(any(finding.status == "FAIL" for finding in findings))
