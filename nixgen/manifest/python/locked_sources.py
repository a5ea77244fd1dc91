"""Checks that a locked package comes from a place that a flake can use."""

from pathlib import Path

from nixgen.manifest.python.local_requirements import LocalRequirement
from nixgen.manifest.python.locked import LockedPackage
from nixgen.manifest.python.requirements import RequirementEntry
from nixgen.values import checks
from nixgen.values.checks import InvalidValueError


def check_source(root: Path, package: LockedPackage) -> None:
    pin = package.pin
    if pin.git:
        checks.repository(pin.git.url)
    for file in pin.files:
        if file.url is None:
            checks.relative_path(file.path or "")
    # The wheels are looked at when one is chosen, as a vendor folder has only that one.
    local_source = None if pin.has_wheel else next((f.path for f in pin.files if not f.url), None)
    if package.folder and not any((root / checks.relative_path(package.folder)).glob("[!.]*")):
        way_out = "Restore it. If it is a submodule, run `git submodule update --init --recursive`."
        raise InvalidValueError(f"its folder {package.folder} is absent or empty", way_out)
    if path := package.folder or local_source:
        LocalRequirement(
            path=checks.relative_path(path),
            place=package.place,
            name=package.name,
            extras=(),
            marker=None,
            editable=False,
            hashes=(),
        ).check(root)


def url_requirement_for(package: LockedPackage) -> RequirementEntry:
    """For a source whose version the lock does not have."""
    git, archive = package.pin.git, package.pin.archive
    if git:
        url, subdirectory, sha256 = f"git+{git.url}@{git.commit}", git.subdirectory, None
    elif archive and archive.url:
        url, subdirectory, sha256 = archive.url, archive.subdirectory, archive.sha256
    else:
        raise InvalidValueError("the lock has no version for it", "Make the lock again.")
    fragment = f"#subdirectory={subdirectory}" if subdirectory else ""
    text = checks.requirement(f"{package.name} @ {url}{fragment}")
    return RequirementEntry(text, package.place, (sha256,) if sha256 else ())
