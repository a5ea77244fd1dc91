"""Chooses the image builder, and pins nixpkgs where the project needs it."""

import json
import tempfile
from pathlib import Path

from nixgen.errors import Keys, NixgenError, refusal
from nixgen.host import console
from nixgen.lock.model import Lock, Nixpkgs
from nixgen.manifest.model import Manifest
from nixgen.nix import find_nix
from nixgen.nix.expression import to_nix

DEFAULT_NIXPKGS = "github:NixOS/nixpkgs/nixos-26.05"
_OLDEST_NIX_FOR_NIXPKGS = (2, 18)


def choose_builder(
    manifest: Manifest, previous: Lock | None, *, update: bool, offline: bool
) -> tuple[str, Nixpkgs | None]:
    builder = manifest.image.builder
    # An update may gain nixpkgs, but must not lose it to a fault in the network.
    if builder == "auto" and previous and not (update and previous.image.builder == "direct"):
        builder = previous.image.builder
    needed_by: Keys | None = None
    if manifest.system.nixpkgs:
        needed_by = ("system", "nixpkgs")
    elif builder == "dockerTools":
        needed_by = ("image", "builder")
    elif manifest.nix.nixpkgs and manifest.image.builder == "direct":
        needed_by = ("nix", "nixpkgs")
    if builder == "direct" and not needed_by:
        return builder, None

    kept = previous.nixpkgs if previous else None
    ref = manifest.nix.nixpkgs or (kept.ref if kept else DEFAULT_NIXPKGS)
    try:
        nixpkgs = kept if kept and kept.ref == ref and not update else _pin(ref, offline)
    except NixgenError as error:
        if needed_by:
            raise refusal(
                needed_by,
                f"this needs nixpkgs, but {error.cause}",
                'Mend that, or do without nixpkgs: builder = "direct", and no system.nixpkgs.',
            ) from None
        console.say(f"Image builder: direct, as dockerTools needs nixpkgs and {error.cause}")
        return "direct", None
    if builder == "auto":
        console.say(f"Image builder: dockerTools for `nix build`, from {ref}")
    return "dockerTools" if builder == "auto" else builder, nixpkgs


def _pin(ref: str, offline: bool) -> Nixpkgs:
    if offline:
        raise NixgenError("--offline was given")
    nix = find_nix()
    if nix.version < _OLDEST_NIX_FOR_NIXPKGS:
        raise NixgenError(
            "Nix {}.{} is older than the {}.{} that it takes".format(
                *nix.version, *_OLDEST_NIX_FOR_NIXPKGS
            )
        )
    with tempfile.TemporaryDirectory() as scratch, console.working(f"Pinning {ref}"):
        folder = Path(scratch).resolve()
        (folder / "flake.nix").write_text(
            f"{{ inputs.nixpkgs = {{ url = {to_nix(ref)}; flake = false; }}; outputs = _: {{ }}; }}"
        )
        result = nix.capture(
            "flake", "lock", f"path:{folder}", "--option", "download-attempts", "2"
        )
        if result.returncode:
            reason = result.stderr.strip().rpartition("error:")[2].strip().partition("\n")[0]
            raise NixgenError(f"{ref} cannot be fetched ({reason})")
        node = json.loads((folder / "flake.lock").read_bytes())["nodes"]["nixpkgs"]
    return Nixpkgs(ref=ref, original=node["original"], locked=node["locked"])
