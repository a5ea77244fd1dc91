"""The base addresses behind `mirror://NAME/`: the user's, the project's, or else the client's."""

import os
import re
import shutil
import subprocess
from functools import cache
from urllib.parse import urlsplit

from nixgen.errors import NixgenError
from nixgen.net import pypi
from nixgen.net.credentials import Logins
from nixgen.net.uv_settings import users_settings
from nixgen.values.addresses import checked_address

# For hosts that are not Debian, and for files that have left Debian's pool.
_DEBIAN_SNAPSHOT = "https://snapshot.debian.org/archive/debian/20261220T000000Z/"
_ON_DEBIANS_HOSTS = re.compile(r"https?://[\w.-]+\.debian\.org/debian/")


def variable_for(name: str) -> str:
    return f"NIXGEN_MIRROR_{name.upper().replace('-', '_')}"


def site_mirror(name: str) -> str | None:
    base = os.environ.get(variable_for(name))
    return checked_address(variable_for(name), base).rstrip("/") + "/" if base else None


def is_users_own(name: str) -> bool:
    """Whether this user may fetch from elsewhere than a plain `nix build` does."""
    # Debian's files move from its pool to its archive, and Nix knows only one of the two.
    if name == "debian" or site_mirror(name):
        return True
    return name == "pypi" and users_settings().default_index is not None


def public(name: str) -> str | None:
    """The registry itself. No setting of this machine shows in it."""
    if name == "conda-forge":
        from rattler import Channel

        return str(Channel("conda-forge").base_url)
    if name == "debian":
        return next(filter(_ON_DEBIANS_HOSTS.fullmatch, _apt_sources()), _DEBIAN_SNAPSHOT)
    return pypi.public_files() if name == "pypi" else None


def debian() -> list[str]:
    if base := site_mirror("debian"):
        return [base]
    return [*_apt_sources(), _DEBIAN_SNAPSHOT]


@cache
def _apt_sources() -> list[str]:
    if not shutil.which("apt-get"):
        return []
    command = ["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)"]
    # apt would otherwise read all its package lists, which takes a second in a container.
    command += ["--option", "Dir::State::lists=/nonexistent"]
    listing = subprocess.run(command, capture_output=True, text=True).stdout
    return list(dict.fromkeys(re.findall(r"^https?://\S+/debian/$", listing, re.MULTILINE)))


def mirror_of(url: str) -> str | None:
    parts = urlsplit(url)
    return parts.netloc if parts.scheme == "mirror" else None


def addresses(url: str, logins: Logins) -> list[str]:
    """The places where this user may find the file at `url`, best first."""
    name = mirror_of(url)
    if name is None:
        return [url]
    return [base + url.removeprefix(f"mirror://{name}/") for base in bases(name, logins)]


def bases(name: str, logins: Logins) -> list[str]:
    base = site_mirror(name)
    if not base and name == "pypi" and (index := users_settings().default_index):
        base = pypi.files_of(logins.added_to(index.url))
    if base := base or logins.mirrors.get(name):
        return [base]
    if name == "debian":
        return debian()
    if base := public(name):
        return [base]
    way_out = f"Add {name} to the manifest's [mirrors], or set {variable_for(name)}."
    raise NixgenError(f"nothing says where mirror://{name} is", way_out)
