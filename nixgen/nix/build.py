"""`nix build`, with a `result` that opens on the host wherever the store is."""

import hashlib
import itertools
from collections.abc import Sequence
from pathlib import Path

from nixgen.errors import NixgenError
from nixgen.files import cache_folder
from nixgen.nix import Nix, find_nix, last_json
from nixgen.nix.sandbox import sandboxed_if_possible


def nix_for_building(seed: Path, arguments: Sequence[str], *, uses_nixpkgs: bool) -> Nix:
    """`arguments` are the user's own for Nix; they are read here, and passed last by `build`."""
    pairs = list(itertools.pairwise(arguments))
    nix = find_nix(
        store=next((value for flag, value in pairs if flag in ("--store", "store")), None)
    )
    settings = nix.settings()
    if str(settings.get("max-jobs")) == "1":
        nix = nix.with_options("--max-jobs", "auto")
    # Nix's own cache has none of these paths, and asking it for hundreds takes time.
    if not uses_nixpkgs and settings.get("substituters") == ["https://cache.nixos.org/"]:
        nix = nix.with_options("--option", "substituters", "")
    declined = "--no-sandbox" in arguments or ("sandbox", "false") in pairs
    return sandboxed_if_possible(nix, seed, wanted=not declined)


def build(nix: Nix, installable: str, link: Path, arguments: Sequence[str]) -> Path | None:
    """Returns the output's place on this host; None if `arguments` made Nix build nothing."""
    if link.exists() and not link.is_symlink():
        raise NixgenError(f"{link} is in the way, and is not a link", "Move it away.")
    # Nix's link names /nix/store wherever that really is, so it only serves to keep the output.
    root = cache_folder("roots") / hashlib.sha256(bytes(link)).hexdigest()[:16]
    is_relocated = nix.store_root != Path("/")
    if not is_relocated and link.is_symlink() and not link.readlink().is_relative_to("/nix/store"):
        link.unlink()

    result = nix.capture(
        *("build", installable, "--json", "--no-warn-dirty"),
        *("--out-link", str(root if is_relocated else link), *arguments),
        show_progress=True,
    )
    if result.returncode:
        raise NixgenError("the build failed; Nix's account is above")
    if "--dry-run" in arguments:
        return None
    output = nix.on_host(last_json(result.stdout)[0]["outputs"]["out"])
    if is_relocated:
        link.unlink(missing_ok=True)
        link.symlink_to(output)
    return output
