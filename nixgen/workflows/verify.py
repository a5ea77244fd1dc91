"""Compares an image with the hashes recorded in nixgen.sum."""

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
from nixgen.oci.images import Image, Layout, open_image
from nixgen.oci.layers import is_intact
from nixgen.oci.summary import Summary, label, read_summary, summarize, write_summary
from nixgen.stack.platforms import DEFAULT_PLATFORM
from nixgen.workflows.build import Flake, locked_flake
from nixgen.workflows.vendor import vendored

_SAME_FILES = "Their files are the same, so they differ in how their layers are cut or compressed."
_MAX_LISTED = 20


@frozen
class Verdict:
    digest: str
    expected: str
    matches: bool
    differences: Sequence[Difference] = ()
    files: Sequence[str] = ()
    """The file differences in the first package that both images have, if both are available."""

    def explained(self) -> Iterator[str]:
        yield f"The image is {self.digest},\n         not {self.expected}."
        if not self.differences:
            yield _SAME_FILES
        detailed = next((d for d in self.differences if d.packages), None)
        for number, difference in enumerate(self.differences[:_MAX_LISTED]):
            yield f"{'Then' if number else 'First'} {difference}"
            if difference is detailed:
                yield from (f"  {line}" for line in self.files)
        if len(self.differences) > _MAX_LISTED:
            yield f"and {len(self.differences) - _MAX_LISTED} more; --json lists all"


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

        def build(*, in_empty_store: bool) -> Image:
            flake = stack.enter_context(
                locked_flake(root, nix_arguments, as_nix_does=in_empty_store)
            )
            if record:
                flake.staged.files.check_clone_is_complete()
            built = _built_image(flake, vendor and root / vendor, in_empty_store=in_empty_store)
            return stack.enter_context(built)

        if image_name:
            image = open_image(image_name, root, DEFAULT_PLATFORM)
        else:
            image = build(in_empty_store=rebuild and not record)
        if expected is None:
            expected = summarize(read_intact_contents(image))
            _remember_location(image)
            image = build(in_empty_store=True) if rebuild else image
        verdict = _compare(image, expected, environment=environment)
    if record and verdict.matches:
        write_summary(root, expected)
    return verdict


@contextmanager
def _built_image(flake: Flake, vendor: Path | None, *, in_empty_store: bool) -> Iterator[Layout]:
    with ExitStack() as stack:
        link = None
        if in_empty_store:
            scratch = stack.enter_context(scratch_folder(cache_folder("rebuilds")))
            # Turn off caches and remote builders, or the rebuild could be a mere download. Only
            # nixpkgs' own cache stays.
            listed = flake.nix.settings.get("substituters", [])
            kept = [url for url in listed if flake.lock.nixpkgs and NIXOS_CACHE.startswith(url)]
            local_only = ["--option", "substituters", " ".join(kept), "--option", "builders", ""]
            flake = evolve(
                flake, arguments=[*flake.arguments, *local_only], store=f"{scratch}/store"
            )
            link = scratch / "result"
        flake = vendored(flake, vendor, "default") if vendor else flake
        yield flake.image(link)


def _remember_location(image: Image) -> None:
    """Links to a local image from the cache, so that a later mismatch can show file differences."""
    if isinstance(image, Layout):
        link = _location_link(image.digest)
        if not link.exists():
            link.unlink(missing_ok=True)
            link.symlink_to(image.folder)


def _compare(image: Image, expected: Summary, *, environment: bool) -> Verdict:
    if image.digest == expected.digest:
        with console.working(f"Hashing the blobs of {image}"):
            if is_intact(image):
                _remember_location(image)
                return Verdict(image.digest, expected.digest, matches=True)
    contents = read_intact_contents(image, expected)
    found = differences(expected, summarize(contents), contents, environment=environment)
    if environment and not found:
        return Verdict(image.digest, expected.digest, matches=True)

    first = next((difference for difference in found if difference.packages), None)
    files: list[str] = []
    if first and (_location_link(expected.digest) / "index.json").exists():
        earlier = Layout(_location_link(expected.digest), image.platform)
        if earlier.digest == expected.digest:
            files = list(file_differences(first, read_intact_contents(earlier), contents))
    return Verdict(image.digest, expected.digest, False, found, files)


def read_intact_contents(image: Image, expected: Summary | None = None) -> Contents:
    """Reads all of an image's files, and raises if a layer is damaged.

    The error names the first package in that layer that differs from `expected`.
    """
    contents = read_contents(image)
    if (damage := contents.damage) is None:
        return contents
    hashes = summarize(contents).packages
    for package, files in contents.packages.items():
        is_in_layer = any(file.layer == damage.index for file in files.values())
        if is_in_layer and expected and expected.packages.get(package) != hashes.get(package):
            raise NixgenError(
                f"{damage.cause}\nIt first differs in {label(package)}.", damage.way_out
            )
    raise damage


def _location_link(digest: str) -> Path:
    return cache_folder("images") / digest.rpartition(":")[2].replace("/", "")
