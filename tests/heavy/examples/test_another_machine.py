"""The quickstart's digest on a machine that differs in every way that docs/status.md lists."""

import subprocess
import time

from support.elsewhere import TEN_YEARS, in_ten_years
from support.examples import recorded_digest, vendored_quickstart
from support.login_nodes import NIX_PORTABLE, login_node
from support.nixes import public_folder
from support.projects import NIXGEN, Project


def test_nixgen_and_nix_portable_in_ten_years_with_only_the_vendor_folder(module_project, tmp_path):
    with vendored_quickstart(module_project) as vendor, public_folder() as home:
        there = in_ten_years(home)
        project = Project(vendor / "project").copy_to(tmp_path / "ünï çode")
        project.command = [*there, *login_node(namespaces=True), *NIXGEN]
        portable = {
            "NIXGEN_NIX": NIX_PORTABLE,
            "NIXGEN_STORE": home,
            "XDG_CACHE_HOME": tmp_path / "empty cache",
        }
        jobs = ("--max-jobs", "3", "--cores", "5")
        result = project.nixgen("verify", "--vendor", vendor, "--", *jobs, **portable)
        assert result.stdout == f"{recorded_digest('quickstart')}\n"
        assert "building without a sandbox" in result.stderr
        code = "import os, saxpy; print(os.lstat(saxpy.__file__).st_ino, saxpy.__file__)"
        inode, file = project.nixgen("run", "python", "-Pc", code, **portable).stdout.split()
        assert (home / f".nix-portable{file}").lstat().st_ino == int(inode)
        assert project.image.folder.is_relative_to(home)
        copy = ["skopeo", "copy", "-q", "oci:result", f"dir:{home}/copy"]
        subprocess.run(copy, cwd=project.root, check=True)

        # The builders' own programs did see that machine.
        tools = next(home.glob(".nix-portable/nix/store/*-base-tools/bin"))
        ask = f"mount --bind {home}/.nix-portable/nix /nix; {tools}/date +%s; {tools}/uname -n"
        clock, name = subprocess.check_output([*there, "sh", "-ec", ask], text=True).split()
        assert int(clock) - time.time() > TEN_YEARS * 0.99
        assert name == "elsewhere"
