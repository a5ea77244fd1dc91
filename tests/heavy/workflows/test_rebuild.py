"""`verify --rebuild`, on a package that is not reproducible."""

import sys

from support.full_image import stand_in_nixpkgs
from support.nixes import NIX_2_26
from support.registries import registry


def test_a_package_with_random_bytes_still_pushes_and_a_rebuild_names_its_file(recorded, tmp_path):
    variant = recorded.copy_to(tmp_path / "variant")
    overlay = """final: prev: { nixpkgsTools = [ (derivation {
        name = "dice-0";
        inherit (final.platform) system;
        builder = "${final.base}/bin/bash";
        PATH = "${final.base}/bin";
        args = [ "-c" ''
            mkdir -p $out/bin $out/lib; ln -s ../lib/libdice.so $out/bin/dice
            (printf 'id:\\0'; head -c 16 /dev/urandom) > $out/lib/libdice.so
            chmod +x $out/lib/*; true
        '' ];
    }) ]; }"""
    variant.write(files={"dice.nix": overlay})
    variant.edit("[image]", '[nix]\noverlays = ["dice.nix"]\n[image]').nixgen("lock")
    variant.nixgen("verify", "--record")
    with registry(tmp_path / "registry") as host:
        variant.nixgen("push", f"{host}/proof:dice")
        variant.nixgen("verify", f"{host}/proof:dice")

    lines = variant.nixgen("verify", "--rebuild", status=1).stdout.splitlines()
    assert lines[2:4] == [
        "First dice-0: other bytes from the same inputs",
        "  lib/libdice.so: other content",
    ]
    assert "20 -> 20 bytes; 1 of its 4 KiB blocks differ, from byte" in lines[4]
    assert len(lines) == 7


def test_with_auto_a_rebuild_goes_through_docker_tools(project, tmp_path):
    """The stand-in for dockerTools alters a byte here, so only a build that uses it differs."""
    reading = 'b"!" + path.read_bytes()[1:] if path.name == "ldd" else path.read_bytes()'
    nixpkgs = stand_in_nixpkgs(tmp_path / "nixpkgs", reading)
    project.write(f'name = "auto"\nnix.nixpkgs = "{nixpkgs}"\nimage.devel = false')
    variables = {"NIXGEN_NIX": NIX_2_26.program}
    project.nixgen("lock", **variables)
    project.nixgen("verify", "--record", **variables)
    project.nixgen("verify", **variables)
    # A rebuild's own store always has a sandbox, and the stand-in runs the host's tools.
    tools = f"/usr /lib /lib64 /bin/bash /etc/alternatives {sys.prefix} {sys.base_prefix}"
    with_host = ("--", "--option", "extra-sandbox-paths", tools)
    rebuilt = project.nixgen("verify", "--rebuild", *with_host, status=1, **variables)
    assert "bin/ldd: other content" in rebuilt.stdout
