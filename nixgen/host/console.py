"""Progress and messages, all on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from nixgen.values.addresses import without_secrets
from nixgen.values.variables import redact_variables

if TYPE_CHECKING:
    from rich.console import Console


def say(message: str) -> None:
    """Prints a message, with secrets redacted."""
    # Not `err=True`, which would pass by the stream that rich puts above a live display.
    click.echo(_redacted(message), file=sys.stderr)


def _redacted(message: str) -> str:
    return without_secrets(redact_variables(message))


def warn(message: str) -> None:
    """Once for each command, though every variant may give the same reason."""
    context = click.get_current_context(silent=True)
    said: set[str] = context.meta.setdefault("warnings", set()) if context else set()
    if message not in said:
        said.add(message)
        say(f"{click.style('warning:', fg='yellow', bold=True)} {message}")


@contextmanager
def working(activity: str) -> Iterator[None]:
    """Shows a spinner while the block runs. Without a terminal, prints one line instead."""
    if not sys.stderr.isatty():
        say(f"{activity}...")
        yield
        return

    from rich.text import Text

    with _terminal().status(Text(_redacted(activity))):
        yield


@contextmanager
def showing(lines: Callable[[], list[str]]) -> Iterator[None]:
    """Keeps `lines()` current at the bottom of the terminal while the block runs."""
    from rich.live import Live
    from rich.text import Text

    def current() -> Text:
        return Text(_redacted("\n".join(lines())), no_wrap=True, overflow="ellipsis")

    with Live(get_renderable=current, console=_terminal(), transient=True):
        yield


def _terminal() -> "Console":
    from rich import get_console, reconfigure

    if not get_console().stderr:
        reconfigure(stderr=True)
    return get_console()
