"""Downloads nix-portable, for hosts that have no Nix."""

from pathlib import Path

from nixgen.errors import NixgenError
from nixgen.host.files import cache_folder
from nixgen.net import mirrors
from nixgen.net.download import DownloadError, download
from nixgen.pins import pinned_nix_portable
from nixgen.stack.platforms import HOST_PLATFORM

_DOWNLOADS = "https://github.com/DavHau/nix-portable/releases/download/"


def nix_portable_path() -> Path:
    # nix-portable acts as another program unless its file name starts with "nix-portable".
    return cache_folder("bin") / f"nix-portable-{pinned_nix_portable(HOST_PLATFORM).release}"


def downloaded_nix_portable() -> Path:
    pin, program = pinned_nix_portable(HOST_PLATFORM), nix_portable_path()
    if not program.exists():
        base = mirrors.site_mirror("nix-portable") or _DOWNLOADS
        try:
            file = download(f"{base}{pin.release}/{pin.file}", pin.sha256)
        except DownloadError as error:
            raise NixgenError(
                f"there is no Nix here, and nixgen {error.cause}",
                "Install Nix (`apt-get install nix-bin`, or see https://nixos.org/download), put"
                " nix-portable on PATH, or name either program in NIXGEN_NIX.",
            ) from None
        file.chmod(0o755)
        file.replace(program)
    return program
