"""The program behind scripts/heavy. It works on the repository in the current folder."""

import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import click

from scripts.heavy_inputs import HeavyTest, heavy_tests

PASSES = Path(".cache/heavy-tests")
# The largest tests take about 25 GB.
_GB_WANTED = 30


@click.command()
@click.option("--since", metavar="REV", help="Compare with REV, not with the merge base with main.")
@click.option("--all", "everything", is_flag=True, help="Select every test, whatever has changed.")
@click.option("--list", "only_list", is_flag=True, help="Show what would run, and why.")
def main(since: str | None, everything: bool, only_list: bool) -> None:
    """Run the heavy tests that depend on a changed file, one test file at a time.

    A test file that has passed is skipped until something that it depends on changes, so an
    interrupted run can be started again. Remove .cache/heavy-tests to forget the passes.
    """
    if since and everything:
        raise click.UsageError("--since and --all exclude each other")
    changed = [] if everything else _changed_files(since)
    waiting = []
    for test in heavy_tests(Path()):
        causes = [file for file in changed if test.depends_on(file)]
        if not (everything or causes):
            continue
        if _pass_record(test).exists():
            click.echo(f"passed before  {test.path}")
        else:
            more = f" and {len(causes) - 1} more" if len(causes) > 1 else ""
            click.echo(
                f"to run         {test.path}" + (f", for {causes[0]}{more}" if causes else "")
            )
            waiting.append(test)
    if not waiting:
        click.echo("No heavy test needs to run")
    elif not only_list:
        failed = [test.path for test in waiting if not _run(test)]
        click.echo(f"{len(waiting) - len(failed)} of {len(waiting)} test files passed")
        if failed:
            raise click.ClickException(f"these failed: {', '.join(failed)}")


def _run(test: HeavyTest) -> bool:
    _warn_of_low_disk()
    record = _pass_record(test)
    # Options from the environment could leave tests out of a run that then counts as a pass.
    env = {name: value for name, value in os.environ.items() if name != "PYTEST_ADDOPTS"}
    if subprocess.run(
        [sys.executable, "-m", "pytest", "-m", "heavy", test.path], env=env
    ).returncode:
        return False
    if _pass_record(test) == record:
        PASSES.mkdir(parents=True, exist_ok=True)
        record.write_text(f"{test.path}\n")
    else:
        click.echo(f"warning: files changed while {test.path} ran, so it will run again", err=True)
    return True


def _pass_record(test: HeavyTest) -> Path:
    """The file that says that `test` has passed with the content that its inputs have now."""
    key = hashlib.sha256()
    listed = _git("ls-files", "-z", "--cached", "--others", "--exclude-standard")
    for file in map(Path, sorted(filter(test.depends_on, set(listed)))):
        if file.is_symlink():
            key.update(repr((str(file), str(file.readlink()))).encode())
        elif file.is_file():
            content = hashlib.sha256(file.read_bytes()).hexdigest()
            key.update(repr((str(file), content, os.access(file, os.X_OK))).encode())
    return PASSES / key.hexdigest()


def _changed_files(since: str | None) -> list[str]:
    base = since or _git("merge-base", "HEAD", "main")[0].strip()
    edited = _git("diff", "-z", "--name-only", "--no-renames", "--end-of-options", base, "--")
    return sorted({*edited, *_git("ls-files", "-z", "--others", "--exclude-standard")})


def _git(*arguments: str) -> list[str]:
    result = subprocess.run(["git", *arguments], capture_output=True, text=True)
    if result.returncode:
        cause = f"`git {arguments[0]}` failed: {result.stderr.strip()}"
        raise click.ClickException(f"{cause}\nName a commit with --since, or use --all.")
    return [entry for entry in result.stdout.split("\0") if entry]


def _warn_of_low_disk() -> None:
    for folder in filter(os.path.exists, ("/nix/store", tempfile.gettempdir())):
        if (free := shutil.disk_usage(folder).free // 10**9) < _GB_WANTED:
            advice = f"the largest tests need {_GB_WANTED} GB"
            click.echo(f"warning: {folder} has {free} GB free, and {advice}", err=True)


if __name__ == "__main__":
    main(prog_name="scripts/heavy")
