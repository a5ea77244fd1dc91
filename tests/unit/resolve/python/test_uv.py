"""How the real uv's results and failures are read, with an index on loopback."""

import sys
from pathlib import Path

import pytest
from attrs import evolve

from nixgen.manifest.python.requirements import Requirements
from nixgen.net.credentials import Logins
from nixgen.resolve.python.file_choice import ranked_tags
from nixgen.resolve.python.indexes import Indexes
from nixgen.resolve.python.uv import Request, Uv
from nixgen.resolve.python.uv_errors import (
    BuildFailedError,
    ConflictError,
    DamagedFileError,
    UnreachableError,
)
from nixgen.stack.platforms import DEFAULT_PLATFORM


def uv_for(index, platform=DEFAULT_PLATFORM):
    indexes = Indexes(Requirements(default_index=index), Logins())
    python = Path(sys.executable)
    return Uv(python=python, platform=platform, indexes=indexes, exclude_newer=None, offline=False)


def failure(kind, uv, *requirements):
    with pytest.raises(kind) as raised:
        uv.resolve(Request(requirements=requirements))
    return raised.value


def failing_source(output="no", requires=()):
    table = f'requires = {list(requires)}\nbuild-backend = "backend"\nbackend-path = ["."]'
    return {"pyproject.toml": f"[build-system]\n{table}", "backend.py": f"exit({output!r})"}


def test_pins_have_their_files_and_dependencies_even_with_an_old_style_sdist_name(server):
    server.add_wheel("top", "1.0", requires=["old"])
    server.add_wheel("old", "1.0.post1")
    uv, request = uv_for(server.add_sdist("old", "1.0-1", {})), Request(requirements=["top"])
    old, top = pins = uv.resolve(request)
    assert (old.name, old.version, top.name, top.sdist) == ("old", "1.0.post1", "top", None)
    assert [file.name for file in old.files] == [
        "old-1.0.post1-py3-none-any.whl",
        "old-1.0-1.tar.gz",
    ]
    assert old.sdist.sha256 in (server.folder / "index/old/index.html").read_text()
    assert uv.dependencies(request, pins) == {"top": {"old"}, "old": set()}


def test_wheels_are_those_of_the_platform(server):
    other = evolve(DEFAULT_PLATFORM, machine="aarch64")
    for version, platform in (("1.0", other), ("2.0", DEFAULT_PLATFORM)):
        index = server.add_wheel(
            "native", version, tag=f"py3-none-manylinux2014_{platform.machine}"
        )
    (pin,) = uv_for(index, other).resolve(Request(requirements=["native"]))
    assert pin.version == "1.0"
    accepted = {tag.platform for tag in ranked_tags("3.12.1", other)}
    assert "manylinux2014_aarch64" in accepted
    assert [name for name in accepted if not name.endswith("_aarch64")] == ["any"]


def test_a_conflict_names_its_packages(server):
    server.add_wheel("base", "1.0")
    index = server.add_wheel("needs-more", "1.0", requires=["base>1"])
    error = failure(ConflictError, uv_for(index), "Needs_More")
    assert {"base", "needs-more"} <= set(error.mentioned)
    assert str(error).startswith("error: No solution found")


def test_a_failed_build_gives_the_version_or_the_url(server):
    uv = uv_for(server.add_sdist("broken", "1.0", failing_source()))
    error = failure(BuildFailedError, uv, "broken")
    assert (error.name, error.version, error.url) == ("broken", "1.0", None)

    url = f"{server.url}/index/broken/broken-1.0.tar.gz"
    error = failure(BuildFailedError, uv, f"broken @ {url}")
    assert (error.name, error.version, error.url) == ("broken", None, url)

    url, commit = server.commit("broken", failing_source())
    error = failure(BuildFailedError, uv, f"broken @ git+{url}@{commit}")
    assert (error.name, error.version, error.url) == ("broken", None, f"git+{url}@{commit}")


def test_a_build_that_needs_torch_fails_without_fetching_it(server):
    server.add_wheel("torch", "2.5.0")
    uv = uv_for(server.add_sdist("kernels", "1.0", failing_source(requires=["torch"])))
    assert failure(BuildFailedError, uv, "kernels").name == "kernels"
    assert not [path for path in server.asked if "torch-2.5.0" in path]


def test_what_a_backend_prints_is_not_taken_for_uvs_own_words(server):
    files = failing_source("error: Failed to fetch the weights")
    error = failure(BuildFailedError, uv_for(server.add_sdist("noisy", "1.0", files)), "noisy")
    assert "Failed to fetch the weights" in str(error)


def test_a_damaged_wheel(server):
    index = server.add_to_index("damaged", "damaged-1.0-py3-none-any.whl", b"not a zip file")
    assert "damaged" in failure(DamagedFileError, uv_for(index), "damaged").mentioned


def test_what_cannot_be_fetched_is_unreachable(server, monkeypatch):
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")
    closed = uv_for("http://127.0.0.1:9/")
    assert "127.0.0.1:9" in failure(UnreachableError, closed, "anything").cause

    uv, missing = uv_for(f"{server.url}/index"), f"gone @ {server.url}/gone-1.0.tar.gz"
    assert "404" in failure(UnreachableError, uv, missing).cause
    assert "disabled" in failure(UnreachableError, evolve(uv, offline=True), missing).cause
