"""The seed: Debian's static busybox, repacked in the one form that Nix unpacks by itself."""

import contextlib
import io
import tarfile
import threading

from nixgen.errors import InputError, NixgenError
from nixgen.host.files import cache_folder, exclusive, replace_files
from nixgen.lock.model import Source
from nixgen.net import mirrors
from nixgen.net.credentials import Logins
from nixgen.net.download import FROM_THE_ENVIRONMENT, download

_AR_MAGIC_SIZE, _AR_HEADER_SIZE = 8, 60


def seed_archive(package: Source, logins: Logins = FROM_THE_ENVIRONMENT, *, offline: bool) -> bytes:
    cached = cache_folder("seeds") / f"{package.sha256}.tar.xz"
    with exclusive(cached.parent):
        if not cached.exists():
            deb = download(package.url, package.sha256, offline=offline, quiet=True, logins=logins)
            replace_files({cached: _repacked(deb.read_bytes())})
    return cached.read_bytes()


def prepare_seed(package: Source, logins: Logins) -> None:
    """Starts on the seed while the resolvers wait for the network."""

    def prepare() -> None:
        # Whoever needs it tries again, and reports.
        with contextlib.suppress(NixgenError, InputError, OSError):
            seed_archive(package, logins, offline=False)
            mirrors.public("debian")

    threading.Thread(target=prepare, daemon=True).start()


def _repacked(deb: bytes) -> bytes:
    packed = io.BytesIO()
    with (
        tarfile.open(fileobj=io.BytesIO(_data_member(deb))) as data,
        tarfile.open(fileobj=packed, mode="w:xz", format=tarfile.USTAR_FORMAT) as seed,
    ):
        header = tarfile.TarInfo("bin/busybox")
        header.mode, header.size = 0o755, data.getmember("./bin/busybox").size
        seed.addfile(header, data.extractfile("./bin/busybox"))
    return packed.getvalue()


def _data_member(deb: bytes) -> bytes:
    """A .deb is an ar archive: for each member a header with its name and size, then its bytes."""
    offset = _AR_MAGIC_SIZE
    while True:
        header, offset = deb[offset : offset + _AR_HEADER_SIZE], offset + _AR_HEADER_SIZE
        size = int(header[48:58])
        if header.startswith(b"data.tar"):
            return deb[offset : offset + size]
        offset += size + size % 2
