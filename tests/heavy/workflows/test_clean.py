"""`nixgen clean`, only ever on stores and caches that these tests make."""

import json
import shutil
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

import pytest

from support.login_nodes import on_login_node
from support.nixes import NIX_2_8, RELEASES, public_folder
from support.projects import NIXGEN, Project

MANIFEST = """
    name = "tidy"

    [native.tool]
    path = "tool"
    script = 'install -Dt ${out}/bin tool'

    [image]
    builder = "direct"
    devel = false
    files."/note" = "note"
"""
# It has processes of its own, so the test's /proc does not show what they use.
ANOTHER_NODE = ["unshare", "--uts", "--pid", "--fork", "--kill-child", "--mount-proc"]
ANOTHER_NODE += ["sh", "-c", 'hostname node7 && exec "$@"', "-"]


class Site:
    """A relocated store with a cache of its own."""

    def __init__(self, folder):
        self.folder, self.store, self.cache = folder, folder / "store", folder / "cache/nixgen"
        # To mount the store for `run`, Nix runs itself again, which an unpacked release cannot.
        variables = [f"NIXGEN_STORE={self.store}", f"NIXGEN_NIX={shutil.which('nix')}"]
        self.start = ["env", f"XDG_CACHE_HOME={self.cache.parent}", *variables]
        self.template = Project(folder / "template/project", [*self.start, *NIXGEN])

    def project(self, root):
        """Returns a locked project whose tool and note are in no other."""
        self.template.copy_to(root)
        return self.with_new_tool(Project(root, self.template.command))

    def with_new_tool(self, project):
        project.mark = uuid4().hex
        tool = f"#!/bin/sh\necho {project.mark}\n"
        project.write(files={"tool/tool": tool, "note": project.mark}).nixgen("lock")
        return project

    def has_tool(self, mark):
        tools = self.store.glob("nix/store/*/bin/tool")
        return any(mark in tool.read_text() for tool in tools if not tool.is_symlink())

    def clean(self, *arguments, nix=NIX_2_8, folder="/"):
        command = [*self.start, f"NIXGEN_NIX={nix.program}", *NIXGEN]
        result = Project(Path(folder), command).nixgen("clean", "--json", *arguments)
        return json.loads(result.stdout)

    def nix(self, *arguments):
        return NIX_2_8.run(*arguments, "--store", self.store).stdout.strip()

    def paths(self):
        return {path.name for path in (self.store / "nix/store").iterdir()}


@pytest.fixture(scope="module")
def site():
    with public_folder() as folder:
        made = Site(folder)
        made.template.write(MANIFEST, {"tool/tool": "#!/bin/sh\n", "note": ""}).nixgen("lock")
        made.template.nixgen("build")
        made.template.nixgen("run", "true")
        yield made


def disk_usage(folder):
    return int(subprocess.check_output(["du", "-s", "--block-size=1", folder]).split()[0])


@contextmanager
def on_another_node(project, *arguments):
    command = [*ANOTHER_NODE, *project.command, *arguments]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=project.root, **pipes) as job:
        try:
            yield job
        finally:
            job.kill()


@pytest.mark.parametrize("nix", RELEASES.values(), ids=RELEASES)
def test_it_frees_the_old_build_and_keeps_all_that_the_next_one_reuses(site, tmp_path, nix):
    site.clean()
    project = site.project(tmp_path / "project")
    project.nixgen("build")
    old = project.mark
    site.with_new_tool(project).nixgen("build")
    project.nixgen("run", "tool")
    # Neither replacing `result` nor removing it gives the image up.
    project.nixgen("build", "tool")
    (project.root / "result").unlink()

    paths, size = site.paths(), disk_usage(site.store / "nix/store")
    foretold = site.clean("--dry-run", nix=nix)
    assert site.paths() == paths
    assert site.clean(nix=nix)["store"] == foretold["store"]
    assert size - disk_usage(site.store / "nix/store") == foretold["store"]["size"] > 0
    assert (site.has_tool(old), site.has_tool(project.mark)) == (False, True)
    assert site.clean(nix=nix)["store"] == {"size": 0, "files": 0}

    assert project.nixgen("build", "--dry-run").stdout == "Nothing to do\n"
    assert project.nixgen("run", "tool").stderr == ""
    project.write(files={"note": "a small change"})
    assert project.nixgen("build", "--dry-run").stdout.startswith("Would download 0 files")
    site.with_new_tool(project)
    assert "Would download 0 files" in project.nixgen("build", "--dry-run").stdout


def test_what_a_failed_build_has_compiled_stays(site, tmp_path):
    project = site.project(tmp_path / "project")
    broken = "[native.broken]\npath = 'tool'\nscript = 'exit 1'\ndepends = ['tool']\n[image]"
    project.edit("[image]", broken).nixgen("lock")
    project.nixgen("build", status=1)
    site.clean()
    assert site.has_tool(project.mark)


def test_a_project_that_has_moved_keeps_its_build_and_one_that_is_gone_does_not(site, tmp_path):
    project = site.project(tmp_path / "first")
    project.nixgen("build")
    renamed = project.root.rename(tmp_path / "renamed")
    assert str(renamed) in site.clean()["kept"]
    (tmp_path / "far").mkdir()
    moved = renamed.rename(tmp_path / "far/away")
    site.clean(folder=moved)
    site.clean()
    assert site.has_tool(project.mark)

    shutil.rmtree(moved)
    assert str(project.root) in site.clean()["forgotten"]
    assert not site.has_tool(project.mark)


def test_a_job_on_another_node_keeps_the_environment_that_it_started_in(site, tmp_path):
    project = site.project(tmp_path / "project")
    old = project.mark
    with on_another_node(project, "run", "bash", "-c", "echo started; read; tool") as job:
        assert job.stdout.readline() == "started\n"
        site.with_new_tool(project).nixgen("run", "true")
        # Nix itself must not see the job through this machine's /proc.
        hidden = Project(Path("/"), ["unshare", "-pf", "--mount-proc", *project.command])
        assert "process 1 on node7" in hidden.nixgen("clean").stdout
        assert job.communicate("\n")[0] == f"{old}\n"
    site.clean("--jobs-ended")
    assert (site.has_tool(old), site.has_tool(project.mark)) == (False, True)


def test_a_build_on_another_node_keeps_what_it_has_yet_to_use(site, tmp_path, server):
    project = site.project(tmp_path / "project")
    project.nixgen("build", "tool")
    old = project.mark
    line = f'files."/data" = {{ url = "{server.add("slow/data", old)}" }}\n'
    project.edit("devel =", f"{line}devel =").nixgen("lock")
    shutil.rmtree(site.cache / "downloads")
    server.asked.clear()
    gate = server.held["/slow/"] = threading.Event()
    with on_another_node(project, "build") as build:
        try:
            while not server.asked:
                assert build.poll() is None
                time.sleep(0.05)
            site.with_new_tool(project.edit(line, "")).nixgen("build")
            site.clean()
            assert site.has_tool(old)
        finally:
            gate.set()
        assert build.communicate()[0].startswith("sha256:")


def test_what_is_not_nixgens_stays_with_all_that_it_refers_to(site, tmp_path):
    project = site.project(tmp_path / "project")
    tool = "/" + str(Path(project.nixgen("build", "tool").stdout.strip()).relative_to(site.store))
    written = f'builtins.toFile "mine" (builtins.storePath "{tool}")'
    mine = site.nix("eval", "--impure", "--raw", "--expr", written)
    (tmp_path / "source").mkdir()
    source = site.nix("store", "add-path", tmp_path / "source")
    # nix-portable does not register the Nix that it unpacks.
    bundled = site.store / f"nix/store/{'0' * 32}-nix-2.20.6"
    bundled.mkdir()
    shutil.rmtree(project.root)
    site.clean()
    assert {Path(mine).name, Path(source).name, bundled.name} <= site.paths()
    assert site.has_tool(project.mark)


def test_in_the_systems_store_nix_knows_the_roots_and_other_users_keep_theirs(site, tmp_path):
    """The test's own store is at /nix for these commands."""

    def as_user(name, root):
        start = ["bwrap", "--dev-bind", "/", "/", "--bind", site.store / "nix", "/nix", "env"]
        return Project(root, [*start, f"XDG_CACHE_HOME={tmp_path / name}", *NIXGEN])

    mine, theirs = (site.project(tmp_path / name) for name in ("mine", "theirs"))
    as_user("me", mine.root).nixgen("build")
    as_user("them", theirs.root).nixgen("build")
    (theirs.root / "result").unlink()
    as_user("me", tmp_path).nixgen("clean", "--forget", "mine")
    assert (site.has_tool(mine.mark), site.has_tool(theirs.mark)) == (False, True)
    assert as_user("them", theirs.root).nixgen("build", "--dry-run").stdout == "Nothing to do\n"


def test_with_nix_portable_on_a_node_without_namespaces(project, tmp_path):
    store, cache = tmp_path / "store", {"XDG_CACHE_HOME": tmp_path / "cache"}
    project.write('name = "proot"\n[image]\nbuilder = "direct"\ndevel = false\nenv.RUN = "first"')
    there = on_login_node(project, store, namespaces=False)
    for run in ("first", "second"):
        project.edit("first", run).nixgen("lock")
        there.nixgen("run", "true", **cache)
    assert "runtime     proot" in there.nixgen("doctor", **cache).stdout
    foretold = there.nixgen("clean", "--dry-run", "--json", **cache).stdout
    assert there.nixgen("clean", "--json", **cache).stdout == foretold
    (script,) = store.glob(".nix-portable/nix/store/*-nixgen-activation/activate")
    assert "RUN=second" in script.read_text()
    assert there.nixgen("run", "printenv", "RUN", **cache).stdout == "second\n"


def test_with_the_last_project_the_store_and_the_cache_are_empty_even_on_a_full_disk(tmp_path):
    with public_folder() as folder:
        site = Site(folder)
        mounting = ["mount", "-t", "tmpfs", "-o", "size=2500m,mode=755", "tmpfs", folder]
        subprocess.run(mounting, check=True)
        try:
            project = Project(tmp_path / "project", site.template.command)
            image = 'image = { builder = "direct", devel = false }'
            project.write(f'name = "last"\n{image}\npython.packages = ["six"]')
            project.nixgen("lock")
            project.nixgen("build")
            assert "--indexes frees them" in project.nixgen("clean").stdout
            project.edit('"last"', '"still"').nixgen("lock", "--offline")
            project.nixgen("build")
            with suppress(OSError), (folder / "filler").open("wb", buffering=0) as filler:
                while True:
                    filler.write(bytes(2**20))
            assert " 0 files from the store" not in project.nixgen("clean").stdout
            shutil.rmtree(project.root)
            # Else what other programs on this machine use would count, if it has the same name.
            alone = Project(tmp_path, ["unshare", "-pf", "--mount-proc", *project.command])
            report = alone.nixgen("clean", "--indexes").stdout
            assert report.startswith(f"Forgot {project.root}\nFreed ")
            assert site.paths() == {".links"}
            # What stays is the seed: its package, its archive and its program.
            assert disk_usage(site.cache) < 5e6
        finally:
            subprocess.run(["umount", folder], check=True)


def test_each_variant_stays_until_the_manifest_drops_it(site):
    project, mark = site.project(site.folder / "variants"), uuid4().hex
    variant = '[variants.dev]\nnative.tool.path = "other"\n[image]'
    project.write(files={"other/tool": f"#!/bin/sh\necho {mark}\n"}).edit("[image]", variant)
    project.nixgen("lock")
    project.nixgen("build", "--variant", "dev", "tool")
    project.nixgen("build", "--variant", "dev")
    project.nixgen("build")
    site.clean()
    assert site.has_tool(mark) and site.has_tool(project.mark)
    assert project.nixgen("build", "--variant", "dev", "--dry-run").stdout == "Nothing to do\n"

    project.edit(variant, "[image]").nixgen("lock")
    project.nixgen("build")
    site.clean()
    assert not site.has_tool(mark) and site.has_tool(project.mark)
    site.clean("--forget", project.root)
