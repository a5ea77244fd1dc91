"""`prebuilt = true`: the first published build that fits, or an error that says what there is."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from attrs import evolve
from packaging.version import Version

from nixgen.errors import InputError, Place, refusal
from nixgen.host import console
from nixgen.lock.model import PythonPackage, Source
from nixgen.net.download import AT_ONCE, DownloadError, download, is_served
from nixgen.resolve.python.extensions import pin_sdist
from nixgen.resolve.python.prebuilt.conda_builds import CondaBuild, conda_builds, fitting
from nixgen.resolve.python.prebuilt.files import MisfitError, Wanted, file_name
from nixgen.resolve.python.prebuilt.fit import minor_of
from nixgen.resolve.python.prebuilt.releases import ReleaseWheels, release_wheels
from nixgen.stack.torch import has_cxx11_abi

_MOST_LISTED = 8
# A release cannot be listed through a mirror, so it is asked for this many versions around torch's.
_EARLIER_TORCHES, _LATER_TORCHES = 10, 4


class _NoneFitsError(Exception):
    """Says what one publisher has instead."""

    def __init__(self, finding: str, *, is_unreachable: bool = False) -> None:
        super().__init__(finding)
        self.is_unreachable = is_unreachable


def find_published(wanted: Wanted, place: Place, kept: Source | None) -> PythonPackage:
    """The project's own build wins, unless the lock has conda-forge's and that still fits."""
    publishers = [_from_release, _from_conda_forge]
    if kept and kept.url.startswith("mirror://conda-forge/"):
        publishers.reverse()
    failures: list[_NoneFitsError] = []
    for publisher in publishers:
        try:
            package = publisher(wanted, place, kept)
        except _NoneFitsError as error:
            failures.append(error)
            continue
        for failure in (failure for failure in failures if failure.is_unreachable):
            console.warn(f"taking conda-forge's build of {wanted.name}, as {failure}")
        return package
    raise _none_fits(wanted, place, failures)


def _none_fits(wanted: Wanted, place: Place, failures: Sequence[_NoneFitsError]) -> InputError:
    torch = wanted.torch()
    cuda = f"CUDA {torch.cuda}" if torch.cuda else "no CUDA"
    abi = "" if has_cxx11_abi(torch) else ", without the C++11 ABI"
    way_out = (
        "Choose versions for which there is one, give `prebuilt` the address of a wheel, or remove"
        " `prebuilt` to compile it."
    )
    if any(failure.is_unreachable for failure in failures):
        way_out = f"Check the network, or name `github` in [mirrors]. {way_out}"
    return refusal(
        place,
        f"found no build of {wanted.name} {wanted.version} for torch {torch.version} ({cuda}{abi})"
        f" and Python {minor_of(wanted.context.python_version)}:"
        + "".join(f"\n  {failure}" for failure in failures),
        way_out,
    )


def _from_release(wanted: Wanted, place: Place, kept: Source | None) -> PythonPackage:
    context, sources = wanted.context, wanted.context.sources
    wheels = _release_wheels(wanted, place)
    url = wheels.url_for(wanted.torch(), context.python_version, context.project.manifest.platform)
    if url is None:
        raise _NoneFitsError(f"the releases of {wheels.repository} are for a torch with CUDA")
    try:
        if not (kept and kept.url == url):
            kept = _pinned(wanted, url)
        return wanted.package_in(kept, wanted.check_wheel_name(url))
    except MisfitError as error:
        raise _NoneFitsError(str(error)) from None
    except DownloadError as error:
        # Another file must not take the place of a pinned one, or of one that was not looked for.
        if sources.offline or (kept and kept.url == url):
            raise
        if error.status != 404:
            raise _NoneFitsError(f"nixgen {error.cause}", is_unreachable=True) from None
    others = ", ".join(_torches_served(wanted, wheels))
    raise _NoneFitsError(
        f"release v{wheels.version} of {wheels.repository} has no {file_name(url)}"
        + (f"; for this CUDA and Python it has builds for torch {others}" if others else "")
    )


def _release_wheels(wanted: Wanted, place: Place) -> ReleaseWheels:
    assert wanted.version is not None
    sources = wanted.context.sources
    try:
        sdist = pin_sdist(wanted.context, wanted.name, wanted.version, place)
    except InputError:
        raise _NoneFitsError("no index has its source, which would name its own builds") from None
    archive = download(sdist.url, sdist.sha256, offline=sources.offline, logins=sources.logins)
    if wheels := release_wheels(archive, wanted.version):
        return wheels
    raise _NoneFitsError("its setup.py names no builds of its own that nixgen can find")


def _pinned(wanted: Wanted, url: str) -> Source:
    sources = wanted.context.sources
    file = download(url, offline=sources.offline, logins=sources.logins)
    return Source(url=url, sha256=file.name, size=file.stat().st_size)


def _torches_served(wanted: Wanted, wheels: ReleaseWheels) -> Iterator[str]:
    context, torch = wanted.context, wanted.torch()
    own = Version(torch.version)
    minors = range(max(0, own.minor - _EARLIER_TORCHES), own.minor + _LATER_TORCHES + 1)
    versions = [f"{own.major}.{minor}" for minor in minors]

    def has_build(version: str) -> bool:
        other = evolve(torch, version=version)
        url = wheels.url_for(other, context.python_version, context.project.manifest.platform)
        return bool(url and is_served(url, context.sources.logins))

    with ThreadPoolExecutor(AT_ONCE) as pool:
        found = list(pool.map(has_build, versions))
    return (version for version, is_there in zip(versions, found, strict=True) if is_there)


def _from_conda_forge(wanted: Wanted, _place: Place, kept: Source | None) -> PythonPackage:
    assert wanted.version is not None
    builds = conda_builds(wanted.context.tables.conda, wanted.name)
    candidates = fitting(builds, wanted.version, wanted.torch(), wanted.context.python_version)
    misfits = []
    for build in sorted(candidates, key=lambda build: build.file != kept):
        try:
            return wanted.package_in(build.file, build.built_for)
        except MisfitError as error:
            misfits.append(str(error))
    raise _NoneFitsError(f"conda-forge's {misfits[0]}" if misfits else _listed(builds, wanted))


def _listed(builds: Sequence[CondaBuild], wanted: Wanted) -> str:
    if not builds:
        return "conda-forge has no build of it against torch"
    python, torch = minor_of(wanted.context.python_version), minor_of(wanted.torch().version)

    def differences(build: CondaBuild) -> int:
        return (build.version != wanted.version) + (build.python != python) + (build.torch != torch)

    nearest = list(dict.fromkeys(map(str, sorted(builds, key=differences))))
    more = f"; and {len(nearest) - _MOST_LISTED} more" if nearest[_MOST_LISTED:] else ""
    return f"conda-forge has {'; '.join(nearest[:_MOST_LISTED])}{more}"
