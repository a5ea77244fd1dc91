"""Comparing images with nixgen.sum and with each other."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from attrs import evolve, frozen

from nixgen.errors import NixgenError
from nixgen.host import console
from nixgen.host.files import cache_folder
from nixgen.host.scratch import scratch_folder
from nixgen.nix.build import NIXOS_CACHE
from nixgen.oci.contents import Contents, read_contents
from nixgen.oci.differences import Difference, differences
from nixgen.oci.file_differences import file_differences
from nixgen.oci.layers import is_intact
from nixgen.oci.places import Image, Layout, image_at
from nixgen.oci.summary import Summary, label, read_summary, summarize, write_summary
from nixgen.stack.platforms import DEFAULT_PLATFORM
from nixgen.workflows.build import Flake, locked_flake
from nixgen.workflows.vendor import vendored

SAME_FILES = "Their files are the same, so they differ in how their layers are cut or compressed."
_MOST_LISTED = 20


@frozen
class Verdict:
    digest: str
    expected: str
    matches: bool
    differences: Sequence[Difference] = ()
    files: Sequence[str] = ()
    """What differs in the first package that both builds have, if both are at hand."""

    def explained(self) -> Iterator[str]:
        yield f"The image is {self.digest},\n         not {self.expected}."
        if not self.differences:
            yield SAME_FILES
        detailed = next((one for one in self.differences if one.packages), None)
        for number, difference in enumerate(self.differences[:_MOST_LISTED]):
            yield f"{'Then' if number else 'First'} {difference}"
            if difference is detailed:
                yield from (f"  {line}" for line in self.files)
        if len(self.differences) > _MOST_LISTED:
            yield f"and {len(self.differences) - _MOST_LISTED} more; --json lists all"


def verify_project(
    root: Path,
    image_name: str | None,
    *,
    record: bool,
    rebuild: bool,
    environment: bool,
    vendor: Path | None,
    nix_arguments: Sequence[str],
) -> Verdict:
    """Compares the named image, or else the project's own build, with nixgen.sum.

    `record` writes that file instead. With `rebuild` too, it is written only if a second build in
    an empty store matches the first.
    """
    expected = None if record else read_summary(root)
    if not (record or expected):
        raise NixgenError("there is no nixgen.sum", "Run `nixgen verify --record`.")
    with ExitStack() as stack:

        def build(*, from_nothing: bool) -> Image:
            flake = stack.enter_context(locked_flake(root, nix_arguments))
            if record:
                flake.staged.files.check_that_a_clone_has_them()
            built = built_image(flake, vendor and root / vendor, from_nothing=from_nothing)
            return stack.enter_context(built)

        if image_name:
            image = image_at(image_name, root, DEFAULT_PLATFORM)
        else:
            image = build(from_nothing=rebuild and not record)
        if expected is None:
            expected = summarize(whole_contents(image))
            remember(image)
            image = build(from_nothing=True) if rebuild else image
        verdict = verify(image, expected, environment=environment)
    if record and verdict.matches:
        write_summary(root, expected)
    return verdict


@contextmanager
def built_image(flake: Flake, vendor: Path | None, *, from_nothing: bool) -> Iterator[Layout]:
    with ExitStack() as stack:
        link = None
        if from_nothing:
            scratch = stack.enter_context(scratch_folder(cache_folder("rebuilds")))
            # A cache or a remote builder that holds these builds would make the proof a download.
            listed = flake.nix.settings().get("substituters", [])
            kept = [url for url in listed if flake.lock.nixpkgs and NIXOS_CACHE.startswith(url)]
            alone = ["--option", "substituters", " ".join(kept), "--option", "builders", ""]
            flake = evolve(flake, arguments=[*flake.arguments, *alone], store=f"{scratch}/store")
            link = scratch / "result"
        flake = vendored(flake, vendor, "default") if vendor else flake
        yield flake.image(link)


def remember(image: Image) -> None:
    """Notes where a build is, so that a later mismatch can show its files while they last."""
    if isinstance(image, Layout):
        link = _remembered(image.digest)
        if not link.exists():
            link.unlink(missing_ok=True)
            link.symlink_to(image.folder)


def verify(image: Image, expected: Summary, *, environment: bool) -> Verdict:
    if image.digest == expected.digest:
        with console.working(f"Hashing the blobs of {image}"):
            if is_intact(image):
                remember(image)
                return Verdict(image.digest, expected.digest, matches=True)
    contents = whole_contents(image, expected)
    found = differences(expected, summarize(contents), contents, environment=environment)
    if environment and not found:
        return Verdict(image.digest, expected.digest, matches=True)

    first = next((difference for difference in found if difference.packages), None)
    files: list[str] = []
    if first and (_remembered(expected.digest) / "index.json").exists():
        earlier = Layout(_remembered(expected.digest), image.platform)
        if earlier.digest == expected.digest:
            files = list(file_differences(first, whole_contents(earlier), contents))
    return Verdict(image.digest, expected.digest, False, found, files)


def whole_contents(image: Image, expected: Summary | None = None) -> Contents:
    """Raises for a damaged layer, with the first package in it that `expected` has otherwise."""
    contents = read_contents(image)
    if (damage := contents.damage) is None:
        return contents
    hashes = summarize(contents).packages
    for package, files in contents.packages.items():
        is_there = any(file.layer == damage.index for file in files.values())
        if is_there and expected and expected.packages.get(package) != hashes.get(package):
            raise NixgenError(
                f"{damage.cause}\nIt first differs in {label(package)}.", damage.way_out
            )
    raise damage


def _remembered(digest: str) -> Path:
    return cache_folder("images") / digest.rpartition(":")[2].replace("/", "")
