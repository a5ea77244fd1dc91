"""The seed: Debian's static busybox, repacked in the one form that Nix unpacks by itself."""

import contextlib
import io
import tarfile
import threading

from nixgen.errors import InputError, NixgenError
from nixgen.host.files import cache_folder, exclusive, replace_files
from nixgen.lock.model import Source
from nixgen.net.credentials import Logins
from nixgen.net.download import FROM_THE_ENVIRONMENT, download
from nixgen.overlays.steps.lib.deb import open_deb


def seed_archive(package: Source, logins: Logins = FROM_THE_ENVIRONMENT, *, offline: bool) -> bytes:
    cached = cache_folder("seeds") / f"{package.sha256}.tar.xz"
    with exclusive(cached.parent):
        if not cached.exists():
            deb = download(package.url, package.sha256, offline=offline, quiet=True, logins=logins)
            replace_files({cached: _repacked(deb.read_bytes())})
    return cached.read_bytes()


def prepare_seed(package: Source, logins: Logins) -> None:
    """Downloads the seed in the background, while the resolvers wait for the network."""

    def prepare() -> None:
        # The caller that needs the seed tries again, and reports the error.
        with contextlib.suppress(NixgenError, InputError, OSError):
            seed_archive(package, logins, offline=False)

    threading.Thread(target=prepare, daemon=True).start()


def _repacked(deb: bytes) -> bytes:
    packed = io.BytesIO()
    with (
        open_deb(io.BytesIO(deb)) as data,
        tarfile.open(fileobj=packed, mode="w:xz", format=tarfile.USTAR_FORMAT) as seed,
    ):
        busybox = next(member for member in data if member.name == "./bin/busybox")
        header = tarfile.TarInfo("bin/busybox")
        header.mode, header.size = 0o755, busybox.size
        seed.addfile(header, data.extractfile(busybox))
    return packed.getvalue()
