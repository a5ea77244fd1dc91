"""Where Debian's files are. They leave its mirrors when a newer release replaces them."""

import email
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from nixgen.net.credentials import Logins
from nixgen.stack.platforms import HOST_PLATFORM

# It has every file, but limits rates and blocks some clouds.
SNAPSHOT = "https://snapshot.debian.org/archive/debian/20261220T000000Z/"
# The list from which Debian's installer offers mirrors.
MIRROR_LIST = "https://mirror-master.debian.org/status/Mirrors.masterlist"

_OFFICIAL = re.compile(r"https?://[\w.-]+\.debian\.org/debian/")
# Of the dozens of national mirrors, these stand behind the worldwide ones.
_COUNTRIES = ("US", "DE")


def bases(*, has_hash: bool) -> Iterator[str]:
    """For this host, best first. Debian's list is fetched only once apt's mirrors have failed.

    What is fetched without a hash gets pinned, so it never crosses the internet as plain HTTP.
    """

    def public(base: str) -> str:
        return base if has_hash else re.sub("^http:", "https:", base)

    yield from (public(base) if _OFFICIAL.fullmatch(base) else base for base in apt_mirrors())
    yield from (public(base) for base in _listed_mirrors() if base not in apt_mirrors())
    yield SNAPSHOT


def public_bases(*, may_fetch: bool) -> list[str]:
    """For anyone, best first. A site's own mirror is not among them."""
    own = [base for base, _ in _apt_sources("--no-release-info") if _OFFICIAL.fullmatch(base)]
    return [*dict.fromkeys([*own, *(_listed_mirrors() if may_fetch else ()), SNAPSHOT])]


@cache
def apt_mirrors() -> list[str]:
    """Vendors have a /debian/ too, so the label in a source's index decides."""
    labelled = dict(_apt_sources())
    # A container often has no indexes, and then its site's mirror is known only by its name.
    unread = (base for base, _ in _apt_sources("--no-release-info") if base not in labelled)
    sources = [
        *(base for base, label in labelled.items() if label == "Debian"),
        *sorted(unread, key=lambda base: not _OFFICIAL.fullmatch(base)),
    ]
    found = (
        base
        for source in sources
        for base in _behind(source)
        if source in labelled or base.endswith("/debian/")
    )
    return [base for base in dict.fromkeys(found) if base.startswith(("http", "file:"))]


def _behind(source: str) -> list[str]:
    """Debian's cloud images name a file that lists their mirrors."""
    if not source.startswith("mirror+file:"):
        return [source]
    file = Path(source.removeprefix("mirror+file:"))
    lines = file.read_text("utf-8", "replace") if file.is_file() else ""
    return [base.rstrip("/") + "/" for base in re.findall(r"^[^#\s]+", lines, re.MULTILINE)]


def _apt_sources(*options: str) -> list[tuple[str, str]]:
    """Each address with its label. Without `--no-release-info`, only those that apt has read."""
    if not shutil.which("apt-get"):
        return []
    command = ["apt-get", "indextargets", "--format", "$(REPO_URI) $(LABEL)", *options]
    if options:
        # apt would otherwise read all its package lists, which takes a second in a container.
        command += ["--option", "Dir::State::lists=/nonexistent"]
    listing = subprocess.run(command, capture_output=True, text=True).stdout
    return re.findall(r"^(\S+) (.*)$", listing, re.MULTILINE)


@cache
def _listed_mirrors() -> list[str]:
    """The worldwide mirrors, two national ones, and the archive of past releases."""
    from nixgen.net.transfer import TransferError, fetch

    with tempfile.NamedTemporaryFile() as file:
        try:
            fetch(MIRROR_LIST, Path(file.name), Logins(), {})
        except TransferError:
            return []
        sites = list(map(email.message_from_bytes, re.split(rb"\n{2,}", file.read().strip())))
    current = [
        site
        for site in sites
        if HOST_PLATFORM.debian in site.get("Archive-architecture", "").split()
        and "Archive-http" in site
    ]
    official = [site for site in sites if site.get("Site", "").endswith(".debian.org")]
    chosen = [site for site in current if site["Type"] == "GeoDNS"]
    for country in _COUNTRIES:
        chosen += [s for s in current if s in official and s.get("Country", "")[:2] == country][:1]
    past = [site for site in official if "Old-http" in site][:1]
    # Plain HTTP, as not all have a certificate for that name. The lock has each file's hash.
    return [
        *(f"http://{site['Site']}{site['Archive-http']}" for site in chosen),
        *(f"http://{site['Site']}{site['Old-http']}debian/" for site in past),
    ]
