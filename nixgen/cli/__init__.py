"""The `nixgen` command. Each subcommand imports what it needs when it runs, to start quickly."""

import contextlib
import errno
import gc
import os
import sys
import tempfile
import textwrap
from pathlib import Path
from typing import Any

import click

from nixgen import __version__
from nixgen.cli.add import add
from nixgen.cli.build import build
from nixgen.cli.clean import clean
from nixgen.cli.completion import completion
from nixgen.cli.diff import diff
from nixgen.cli.doctor import doctor
from nixgen.cli.export import export
from nixgen.cli.import_ import import_
from nixgen.cli.init import init
from nixgen.cli.load import load
from nixgen.cli.lock import lock
from nixgen.cli.log import log
from nixgen.cli.options import directory_option
from nixgen.cli.push import push
from nixgen.cli.remove import remove
from nixgen.cli.run_ import run_command
from nixgen.cli.sbom import sbom
from nixgen.cli.schema import schema
from nixgen.cli.shell import shell
from nixgen.cli.show import show
from nixgen.cli.vendor import vendor
from nixgen.cli.verify import verify
from nixgen.errors import InputError, NixgenError
from nixgen.host import console
from nixgen.host.scratch import remove_scratch_folders, scratch_folder
from nixgen.host.signals import Stopped, stop_on_signals

_INTERRUPTED = 130


class _ErrorReportingGroup(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            for problem in error.problems:
                _print_error(f"{problem.place}: {problem.cause}", problem.way_out)
            sys.exit(error.exit_code)
        except NixgenError as error:
            _print_error(error.cause, error.way_out)
            sys.exit(error.exit_code)
        except OSError as error:
            cause = ": ".join(str(part) for part in (error.filename, error.strerror) if part)
            is_full = error.errno in (errno.ENOSPC, errno.EDQUOT)
            _print_error(cause or str(error), "Free some space, and run this again." * is_full)
            sys.exit(NixgenError.exit_code)
        except KeyboardInterrupt as interruption:
            sys.exit(getattr(interruption, "exit_code", _INTERRUPTED))


def _print_error(cause: str, way_out: str) -> None:
    headline, _, details = cause.partition("\n")
    console.say(f"{click.style('error:', fg='red', bold=True)} {headline}")
    for text, indent in ((details, "    "), (way_out, "  ")):
        if text:
            console.say(textwrap.indent(text, indent))


@click.group(
    cls=_ErrorReportingGroup,
    commands=[
        *(init, import_, add, remove, lock, build, log, run_command, shell, show),
        *(verify, diff, sbom, vendor, load, push, export),
        *(clean, doctor, completion, schema),
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, prog_name="nixgen")
@directory_option
def main() -> None:
    """Reproducible GPU training images from one TOML manifest."""


def run() -> None:
    """The program's entry point.

    It exits without Python's normal shutdown, during which a thread of rattler's can crash the
    process.
    """
    # File names in the manifest and the image are UTF-8, whatever the locale says.
    if sys.getfilesystemencoding() != "utf-8":
        os.execv(sys.executable, [sys.executable, "-Xutf8", *sys.orig_argv[1:]])
    # Collect garbage rarely: commands are short, and most objects live until the end.
    gc.set_threshold(100_000)
    stop_on_signals()
    try:
        with scratch_folder(Path(tempfile.gettempdir())) as scratch:
            # All temporary files of this command are then removed with this folder.
            tempfile.tempdir = str(scratch)
            main(prog_name="nixgen")
    except (SystemExit, Stopped) as ending:
        remove_scratch_folders()
        with contextlib.suppress(OSError):
            sys.stdout.flush()
            sys.stderr.flush()
        os._exit(ending.exit_code if isinstance(ending, Stopped) else int(ending.code or 0))
