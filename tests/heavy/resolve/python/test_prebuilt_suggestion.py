"""What `lock` says when it is about to compile something for which a build is published."""

import re
import threading

from support.prebuilt import RELEASE, with_pypis_torch


def compiling(project, publisher, torch="2.8.0"):
    manifest = publisher.manifest("", torch).replace("[python.extensions.quick-attn]", "")
    return project.write(manifest.replace('["torch==', '["quick-attn", "torch=='))


def test_a_compile_with_a_published_build_says_which_lines_take_that(project, publisher):
    result = compiling(project, publisher).nixgen("lock")
    assert "Will compile quick-attn" in result.stdout
    lines = re.search(r"the release of lab/quick has .* set this:\n((?:  .*\n)+)", result.stderr)[1]
    assert (
        "prebuilt" not in project.edit('"quick-attn"', '"six", "quick-attn"').nixgen("lock").stderr
    )

    project.write((project.root / "nixgen.toml").read_text() + lines)
    assert "Changed quick-attn 1.0 -> 1.0 (prebuilt, " in project.nixgen("lock").stdout


def test_the_look_up_changes_nothing_and_waits_for_no_server(project, publisher):
    compiling(project, publisher).nixgen("lock")
    lock, held = project.root / "nixgen.lock", publisher.server.held
    expected = lock.read_text()
    held[f"/{RELEASE}/"] = threading.Event()
    try:
        for options, is_asked in (((), True), (("--offline",), False)):
            lock.unlink()
            publisher.server.asked.clear()
            assert "prebuilt" not in project.nixgen("lock", *options, NIXGEN_TIMEOUT=3600).stderr
            assert any(RELEASE in path for path in publisher.server.asked) == is_asked
            assert lock.read_text() == expected
    finally:
        held.popitem()[1].set()


def test_nothing_is_suggested_for_a_torch_that_has_no_build(project, publisher):
    assert "prebuilt" not in compiling(project, publisher, "2.9.0").nixgen("lock").stderr


def test_nothing_is_suggested_for_a_build_with_settings_of_its_own(project, publisher):
    project.write(publisher.manifest('version = "1.0"\nenv = { QUICK_SMALL = "1" }'))
    assert "prebuilt" not in project.nixgen("lock").stderr


def test_conda_forges_build_is_suggested(project):
    project.write(with_pypis_torch("causal-conv1d", "1.6.0").replace("prebuilt = true", ""))
    assert "but conda-forge has a build for torch 2.10.0" in project.nixgen("lock").stderr
