"""Vendor folders: a copy of the project, and a Nix binary cache of all its build's inputs."""

import json
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from attrs import evolve

from nixgen.errors import Line, NixgenError, refusal
from nixgen.host import console
from nixgen.host.scratch import scratch_folder
from nixgen.manifest.variants import DEFAULT_VARIANT
from nixgen.net.download import AT_ONCE
from nixgen.nix import last_json
from nixgen.nix.build import Run
from nixgen.nix.derivations import Derivation, derivation_graph
from nixgen.oci import summary
from nixgen.workflows.build import Flake
from nixgen.workflows.fetch import fetch_as_user, users_sources
from nixgen.workflows.vendor_folder import INDEX, PARTS, move_into_place, replaceable_files

FORMAT_VERSION = 1

_README = """\
This folder holds every input of project/. With Nix 2.8 or later (2.18 if that uses nixpkgs)
and no network, run this here. The image appears as result/, an OCI layout.

    export NIX_CONFIG='experimental-features = nix-command flakes'
    nix copy --all --from "file://$PWD/store"{unsigned}
    nix build --offline path:./project
"""
_FOR_A_VARIANT = "    nix build --offline path:./project#image-{name} --out-link result-{name}\n"


def write_vendor(flakes: Sequence[Flake], folder: Path) -> int:
    """Writes a vendor folder for these variants, and returns the number of inputs in it.

    An existing vendor folder is replaced only when the new one is complete.
    """
    first, *others = flakes
    for flake in flakes:
        _check_destination(flake, folder)
    paths = {path for flake in flakes for path in _fetched_inputs(flake)}
    project = first.staged.folder
    if others:
        project = first.staged.together_with([flake.staged for flake in others])

    folder.mkdir(parents=True, exist_ok=True)
    with scratch_folder(folder) as draft:
        (draft / "store").mkdir()
        with _store_url(draft) as store, console.working(f"Copying {len(paths)} inputs"):
            # Most inputs are compressed archives already.
            first.nix.must("copy", "--to", f"{store}?compression=none", *sorted(paths))
        shutil.copytree(project, draft / "project", symlinks=True)
        shutil.copymode(draft / "store", draft / "project")
        if (first.project.root / summary.FILE_NAME).exists():
            shutil.copy(first.project.root / summary.FILE_NAME, draft / "project")
        unsigned = " --no-check-sigs" if any(flake.lock.nixpkgs for flake in flakes) else ""
        lines = "".join(_FOR_A_VARIANT.format(name=flake.project.variant) for flake in others)
        (draft / "README").write_text(_README.format(unsigned=unsigned) + lines)
        index = {"version": FORMAT_VERSION, "paths": sorted(paths), "unsigned": bool(unsigned)}
        move_into_place(
            draft, folder, index | {"variants": [one.project.variant for one in flakes]}
        )
    return len(paths)


def _fetched_inputs(flake: Flake) -> set[str]:
    """Brings all that one variant's build takes from outside into the store."""
    nix, logins = flake.nix, flake.project.logins
    graph = derivation_graph(nix, f"{flake.reference}#default", flake.arguments)
    flake.keeper.will_build("vendor", graph[-1].path)
    needed = _external_inputs(graph)
    missing = [(d, out) for d, out in needed if not nix.on_host(d.outputs[out]).exists()]
    sources = users_sources(nix, flake.project, flake.lock)
    derivations = list({derivation.path: derivation for derivation, _ in missing}.values())
    run = Run(flake.builder() if missing else nix, flake.arguments, flake.progress(derivations))
    with run.progress.shown():
        fetch_as_user(run, derivations, sources, logins)
        if missing:
            targets = [
                f"{d.path}^{out}" if nix.version >= (2, 15) else d.path for d, out in missing
            ]
            run.nix_build(targets, "--no-link", "--max-jobs", str(AT_ONCE))
    paths = {derivation.outputs[output] for derivation, output in needed}
    if flake.lock.nixpkgs:
        archived = last_json(nix.must("flake", "archive", "--json", flake.reference))
        paths.add(archived["inputs"]["nixpkgs"]["path"])
    return paths


def vendored(flake: Flake, folder: Path, target: str) -> Flake:
    """Copies a vendor folder's inputs into the store, and returns `flake` set to build offline."""
    paths, is_unsigned = _read_index(folder, flake.project.variant)
    offline = evolve(flake, arguments=[*flake.arguments, "--offline"])
    # Nix checks a download by its hash, but an output built from nixpkgs may be unsigned.
    unsigned = ["--no-check-sigs"] if flake.lock.nixpkgs or is_unsigned else []
    with _store_url(folder) as store, console.working(f"Reading {folder}"):
        flake.nix.must("copy", "--from", store, *unsigned, *paths)
    if missing := [fetch.name for fetch in offline.pending(target) if fetch.is_fetch]:
        more = f" and {len(missing) - 1} more" if len(missing) > 1 else ""
        raise NixgenError(
            f"{folder} lacks {missing[0]}{more}, so it was made from another lock",
            f"Run `nixgen vendor {folder}` again, or build its own copy: -C {folder}/project.",
        )
    return offline


def _external_inputs(graph: list[Derivation]) -> list[tuple[Derivation, str]]:
    """Returns the downloads and nixpkgs outputs that the build uses.

    Everything else is built by nixgen, and is recognized by depending on the seed.
    """
    by_path = {derivation.path: derivation for derivation in graph}
    built: set[str] = set()
    for derivation in graph:
        uses_seed = derivation.name == "nixgen-seed" or built & derivation.inputs.keys()
        if uses_seed and not derivation.is_fetch:
            built.add(derivation.path)

    found: dict[tuple[str, str], None] = {}
    reached = {graph[-1].path}
    for derivation in reversed(graph):
        if derivation.path in reached and derivation.path in built:
            reached |= derivation.inputs.keys()
            external = ((p, outs) for p, outs in derivation.inputs.items() if p not in built)
            found |= {(path, output): None for path, outputs in external for output in outputs}
    return [(by_path[path], output) for path, output in found]


@contextmanager
def _store_url(folder: Path) -> Iterator[str]:
    """Yields the cache's URL through a symlink, as Nix releases differ in how URLs are escaped."""
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "store").symlink_to(folder.resolve() / "store")
        yield f"file://{scratch}/store"


def _read_index(folder: Path, variant: str) -> tuple[list[str], bool]:
    """Its store paths, and whether some of them come from nixpkgs."""
    place = Line(str(folder / INDEX))
    try:
        index = json.loads((folder / INDEX).read_bytes())
        if index["version"] > FORMAT_VERSION:
            cause = f"it has format {index['version']}; this nixgen reads up to {FORMAT_VERSION}"
            raise refusal(place, cause, "Upgrade nixgen.")
        if variant not in (held := index.get("variants", [DEFAULT_VARIANT])):
            cause = f"this folder was not made for the variant {variant}, but for {', '.join(held)}"
            raise refusal(
                Line(str(folder)),
                cause,
                "Name one of those with --variant, or run `nixgen vendor` again.",
            )
        paths = [path for path in index["paths"] if path.startswith("/nix/store/")]
        return paths, bool(index.get("unsigned"))
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        raise refusal(place, "this is missing or damaged", "Run `nixgen vendor`.") from None


def _check_destination(flake: Flake, folder: Path) -> None:
    if any(flake.project.root.is_relative_to(folder.resolve() / part) for part in PARTS):
        cause = "the project itself lies where nixgen would write its copy"
        raise refusal(Line(str(folder)), cause, "Name a new or empty folder.")
    replaceable_files(folder)
    flake.staged.files.check_output_path(folder, is_folder=True)
