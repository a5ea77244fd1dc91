"""Progress and messages, all on standard error."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

import click

from nixgen.values.addresses import without_secrets
from nixgen.values.variables import redact_variables


def say(message: str) -> None:
    """Prints a message, with secrets redacted."""
    click.echo(_redacted(message), err=True)


def _redacted(message: str) -> str:
    return without_secrets(redact_variables(message))


def warn(message: str) -> None:
    say(f"{click.style('warning:', fg='yellow', bold=True)} {message}")


@contextmanager
def working(activity: str) -> Iterator[None]:
    """Shows a spinner while the block runs. Without a terminal, prints one line instead."""
    if not sys.stderr.isatty():
        say(f"{activity}...")
        yield
        return

    from rich import get_console, reconfigure
    from rich.text import Text

    if not get_console().stderr:
        reconfigure(stderr=True)
    with get_console().status(Text(_redacted(activity))):
        yield
