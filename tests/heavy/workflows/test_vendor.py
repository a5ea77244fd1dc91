"""A vendor folder for an image that dockerTools packs."""

import re
import subprocess

from support.nixes import NIX_2_26


def test_a_vendor_folder_brings_nixpkgs_too(docker_tools, nixpkgs, tmp_path):
    """Nix alone, in an empty /nix, with no network and nixpkgs' repository hidden."""
    project = docker_tools.copy_to(tmp_path / "project")
    project.edit("[system]", '[system]\nnixpkgs = ["hello"]').build_image(NIX_2_26)
    unsandboxed = ["--", "--no-sandbox"]
    project.nixgen("vendor", tmp_path / "vendor", *unsandboxed, NIXGEN_NIX=NIX_2_26.program)
    assert "-hello" in (tmp_path / "vendor/vendor.json").read_text()

    steps = "\n".join(re.findall("^    (nix .*)", (tmp_path / "vendor/README").read_text(), re.M))
    script = f"""
        mount -t tmpfs none /nix
        mount -t tmpfs none {nixpkgs.removeprefix("git+file://")}
        export PATH={NIX_2_26.program.parent}:$PATH XDG_CACHE_HOME={tmp_path}/cache
        {steps}
        cat result/digest
    """
    alone = ["unshare", "--net", "--mount", "sh", "-ec", script]
    assert (
        subprocess.check_output(alone, cwd=tmp_path / "vendor", text=True).strip()
        == project.image.digest
    )
