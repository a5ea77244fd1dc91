"""A stopped command takes its programs and its drafts with it."""

import os
import secrets
import signal
import time
from contextlib import contextmanager

import psutil
import pytest

from support.faults import faulty_server
from support.nixes import NIX_2_8

MANIFEST = 'name = "stopped"\nimage.files."/src" = "src"\n'


@pytest.fixture(scope="module")
def built(module_project):
    module_project.write(MANIFEST, {"src/a.py": ""}).nixgen("lock")
    module_project.nixgen("build")
    return module_project


@contextmanager
def under_way(project, arguments, is_under_way, scratch, **variables):
    """Yields nixgen's process and all that it has started."""
    scratch.mkdir(exist_ok=True)
    env = os.environ | {"TMPDIR": str(scratch), **variables}
    with psutil.Popen([*project.command, *arguments], cwd=project.root, env=env) as process:
        children = []
        try:
            while not is_under_way(process):
                assert process.poll() is None
                time.sleep(0.02)
            children = process.children(recursive=True)
            yield process, children
        finally:
            for started in running([process, *children]):
                started.kill()


def running(processes):
    return [p for p in processes if p.is_running() and p.status() != psutil.STATUS_ZOMBIE]


def is_sleeping(process):
    try:
        return any(child.name() == "sleep" for child in process.children(recursive=True))
    except psutil.NoSuchProcess:
        return False


def drafts(*folders):
    return [path for folder in folders for path in folder.rglob(".nixgen-draft-*")]


@pytest.fixture
def slow_tools(tmp_path):
    """The real skopeo and Nix, which wait once they have copied, as over a slow disk."""
    (tmp_path / "bin").mkdir()
    for name, real in (("skopeo", "/usr/bin/skopeo"), ("nix", NIX_2_8.program)):
        wait = 'case " $* " in *" copy "*) sleep 600;; esac'
        (tmp_path / "bin" / name).write_text(f'#!/bin/sh\n{real} "$@" || exit\n{wait}\n')
        (tmp_path / "bin" / name).chmod(0o755)
    return {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}", "NIXGEN_NIX": f"{tmp_path}/bin/nix"}


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGINT])
def test_a_stopped_push_sends_no_more(built, tmp_path, number):
    with faulty_server("stalls") as (url, asked):
        arguments = ["push", f"{url.removeprefix('http://')}/stopped"]
        with under_way(built, arguments, lambda _: asked, tmp_path) as (process, children):
            process.send_signal(number)
            assert process.wait() == 128 + number
            assert children
            assert running(children) == []
    assert list(tmp_path.iterdir()) == []


def test_a_stopped_command_waits_for_no_download(built, project, server, tmp_path):
    url = server.add("weights.bin", secrets.token_hex(8))
    site = {"NIXGEN_MIRROR_SITE": server.url}
    manifest = f'{MANIFEST}image.files."/w".url = "mirror://site/{url.rpartition("/")[2]}"'
    built.copy_to(project.root).write(manifest).nixgen("lock", **site)
    with faulty_server("stalls") as (url, asked):
        cache = tmp_path / "cache"
        slow = {"NIXGEN_MIRROR_SITE": url, "NIXGEN_TIMEOUT": "9999", "XDG_CACHE_HOME": str(cache)}
        with under_way(project, ["build"], lambda _: asked, tmp_path / "tmp", **slow) as (
            process,
            _,
        ):
            process.terminate()
            assert process.wait(timeout=120) == 143
    assert drafts(cache, tmp_path / "tmp") == []


def test_a_stopped_build_ends_its_builders(built, project, tmp_path):
    overlay = f"""
        final: prev: {{
          checks.slow = derivation {{
            name = "slow-{secrets.token_hex(4)}";
            inherit (final.platform) system;
            builder = "${{final.base}}/bin/sleep";
            args = [ "600" ];
          }};
        }}
    """
    built.copy_to(project.root).write(f'{MANIFEST}nix.overlays = ["a.nix"]', {"a.nix": overlay})
    project.nixgen("lock")
    with under_way(project, ["build"], is_sleeping, tmp_path / "tmp") as (process, children):
        process.terminate()
        assert process.wait() == 143
        assert running(children) == []
    assert list((tmp_path / "tmp").iterdir()) == []


@pytest.mark.parametrize("command", ["export", "vendor"])
def test_drafts_go_on_sigterm_and_after_sigkill_with_the_next_run(
    built, tmp_path, slow_tools, command
):
    out, scratch = tmp_path / "out", tmp_path / "tmp"
    out.mkdir()
    exporting = ["export", "--format", "docker-archive", "-o", out / "image"]
    arguments = exporting if command == "export" else ["vendor", out]
    with under_way(built, arguments, is_sleeping, scratch, **slow_tools) as (process, children):
        process.terminate()
        assert process.wait() == 143
        assert running(children) == []
    assert [*out.iterdir(), *drafts(scratch)] == []

    with under_way(built, arguments, is_sleeping, scratch, **slow_tools) as (process, _):
        # Those of a command that is still running stay.
        built.nixgen("show", TMPDIR=scratch)
        process.kill()
        process.wait()
    assert len(drafts(out, scratch)) == 2
    built.nixgen(*arguments, TMPDIR=scratch)
    assert drafts(out, scratch) == []


def test_a_command_that_is_run_leaves_no_draft(built, tmp_path):
    listing = built.nixgen("run", "sh", "-c", 'ls -A "$TMPDIR"', TMPDIR=tmp_path)
    assert listing.stdout == ""
