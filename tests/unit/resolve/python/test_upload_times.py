"""`exclude-newer` with indexes that give no upload times, as PyTorch's and many private ones."""

import sys
from pathlib import Path

import pytest

from nixgen.manifest.project import load_project
from nixgen.resolve.python.indexes import Indexes
from nixgen.resolve.python.uv import Request, Uv
from nixgen.resolve.python.uv_errors import ConflictError, IndexRefusedError
from nixgen.stack.platforms import DEFAULT_PLATFORM

WARNING = "gives no upload times, so exclude-newer does not apply to it"


@pytest.fixture
def dated(server):
    """Each version is the year of its upload, except that 2020 has no time."""
    for name, year, requires in [
        *(("public", year, []) for year in (2020, 2024, 2026)),
        ("outer", 2023, []),
        ("outer", 2024, ["private"]),
        ("late", 2026, []),
    ]:
        server.add_wheel(name, str(year), requires, index="dated")
    for page in server.folder.glob("dated/*/index.html"):
        links = page.read_text().splitlines()
        years = (link.split("-")[1] for link in links)
        times = (f' data-upload-time="{year}-06-01T00:00:00Z"' * (year != "2020") for year in years)
        timed = (link.replace("<a", f"<a{time}") for link, time in zip(links, times, strict=True))
        page.write_text("\n".join(timed))
    return f"{server.url}/dated"


def versions(project, mirror, indexes, *requirements):
    mirrors = f'mirrors = {{ pypi = "{mirror}/files", pypi-index = "{mirror}" }}'
    loaded = load_project(
        project.write(f'name = "a"\n{mirrors}\npython.indexes = [{indexes}]').root
    )
    uv = Uv(
        python=Path(sys.executable),
        platform=DEFAULT_PLATFORM,
        indexes=Indexes(loaded.requirements, loaded.logins),
        exclude_newer="2025-01-01T00:00:00Z",
        offline=False,
    )
    return {pin.name: pin.version for pin in uv.resolve(Request(requirements=requirements))}


@pytest.mark.parametrize(
    "entry", ['"{0}"', '{{ url = "{0}", packages = ["private"] }}'], ids=["extra", "bound"]
)
@pytest.mark.parametrize("wanted", ["private", "outer"])
def test_the_day_binds_only_the_indexes_that_give_times(
    project, dated, stranger, capsys, entry, wanted
):
    index = stranger.add_wheel("private", "1", ["public"])
    found = versions(project, dated, entry.format(index), wanted)
    # Without `private`, uv would settle for the older `outer` in silence.
    assert found == {wanted: "2024", "private": "1", "public": "2024"}
    assert capsys.readouterr().err.count(f"on {stranger.host} {WARNING}") == 1


def test_a_bound_package_that_nothing_needs_stays_out(project, dated, stranger):
    index = stranger.add_wheel("private", "1")
    entry = f'{{ url = "{index}", packages = ["private", "absent"] }}'
    assert versions(project, dated, entry, "outer<2024") == {"outer": "2023"}
    assert versions(project, dated, entry, "outer") == {"outer": "2024", "private": "1"}


def test_a_missing_login_gives_no_older_release_that_needs_none(project, dated, private):
    entry = f'{{ url = "{private.add_wheel("private", "1")}", packages = ["private"] }}'
    with pytest.raises(IndexRefusedError, match="401"):
        versions(project, dated, entry, "outer")


def test_a_flat_index_and_a_mirror_without_times_resolve(project, stranger, capsys):
    mirror = stranger.add_wheel("public", "1")
    flat = stranger.add_wheel("private", "1", ["public"], index="flat") + "/private/"
    found = versions(project, mirror, f'{{ url = "{flat}", flat = true }}', "private")
    assert found == {"private": "1", "public": "1"}
    assert WARNING in capsys.readouterr().err


def test_one_file_without_a_time_does_not_free_its_index(project, dated, capsys):
    assert versions(project, dated, "", "public") == {"public": "2024"}
    with pytest.raises(ConflictError, match=r"^error: No solution"):
        versions(project, dated, "", "public", "late")
    assert capsys.readouterr().err == ""
