import re
from importlib import resources
from pathlib import Path

import click

from nixgen.cli.options import directory_option, project_folder
from nixgen.errors import Line, refusal
from nixgen.host import console
from nixgen.host.files import replace_files

_STARTERS = resources.files("nixgen") / "starters"
_NAMES = sorted(folder.name for folder in _STARTERS.iterdir())


@click.command()
@directory_option
@click.option("--template", type=click.Choice(_NAMES), default="cuda", show_default=True)
def init(template: str) -> None:
    """Write a commented nixgen.toml that builds as it stands."""
    folder = project_folder()
    manifest, name = new_manifest(folder), name_for(folder)
    text = (_STARTERS / template / "nixgen.toml").read_text("utf-8")
    replace_files({manifest: text.replace('name = "trainer"', f'name = "{name}"', 1).encode()})
    console.say(f"Wrote {manifest}. Next: nixgen lock && nixgen build")


def new_manifest(folder: Path) -> Path:
    manifest = folder / "nixgen.toml"
    if manifest.exists() or manifest.is_symlink():
        raise refusal(Line(str(manifest)), "it exists already", "Edit it, or move it away first.")
    return manifest


def name_for(folder: Path) -> str:
    return "-".join(re.findall("[a-z0-9]+", folder.resolve().name.lower()[:128])) or "trainer"
