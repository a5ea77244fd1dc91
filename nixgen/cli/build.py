import click

from nixgen.cli.options import directory_option, project_folder

_IMAGE = "default"


@click.command(options_metavar="[OPTIONS] [TARGET] [-- NIX ARGS]")
@directory_option
@click.argument("words", nargs=-1, metavar="")
def build(words: tuple[str, ...]) -> None:
    """Build the image and print its digest, or build TARGET and print its path.

    TARGET is a flake output: env, cuda, python, stream, or an extension's name.
    """
    from packaging.utils import canonicalize_name

    from nixgen import emit, locking, visibility
    from nixgen.manifest import load_project
    from nixgen.manifest.values import suggestion
    from nixgen.nix import build as nix_build

    named = bool(words) and not words[0].startswith("-")
    target = canonicalize_name(words[0].removeprefix(".#")) if named else _IMAGE
    arguments = words[1:] if named else words

    project = load_project(project_folder())
    lock = locking.current_lock(project, require_flake=True)
    targets = emit.targets(project.manifest, lock)
    if target not in targets:
        raise click.UsageError(f"there is no target {words[0]}. {suggestion(target, targets)}")
    visibility.warn_of_untracked(project)

    seed = project.root / emit.SEED
    nix = nix_build.nix_for_building(seed, arguments, uses_nixpkgs=lock.nixpkgs is not None)
    with visibility.staged_flake(project, lock) as flake:
        output = nix_build.build(nix, f"{flake}#{target}", project.root / "result", arguments)
    if output:
        click.echo((output / "digest").read_text().strip() if target == _IMAGE else output)
