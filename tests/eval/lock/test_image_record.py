"""The manifest and the lock that an image carries."""

import json
import tomllib

import pytest
from attrs import evolve

from nixgen.lock.encoding import encode
from nixgen.lock.file import parse_lock, read_lock, to_toml
from nixgen.lock.model import LibrarySetup, Nixpkgs
from nixgen.lock.stored import converter
from nixgen.manifest.canonical import recorded_text
from nixgen.manifest.project import load_project
from nixgen.nix.expression import to_nix
from support.locks import REPOSITORY
from support.nixes import RELEASES

NIXPKGS = Nixpkgs(ref="github:a/b", original={"type": "github"}, locked={"lastModified": 1})


@pytest.fixture(scope="module")
def multinode():
    lock = read_lock(REPOSITORY / "examples/multinode")
    awkward = LibrarySetup(variables={"a.b é": 'it\'s "\\" ${x}\r\n\t\b\f\x7f\x01 ☃'})
    return evolve(lock, image=evolve(lock.image, setup=lock.image.setup | {"z": awkward}))


def record_of(variants, folder, nix, with_nixpkgs=False):
    file = folder / "nixgen.lock"
    file.write_text(to_toml(converter().unstructure(encode(variants))), newline="\r\n")
    system = to_nix(variants["default"][0].platform.system)
    arguments = f'{{ lockFile = {file}; variant = "default"; system = {system}; }}'
    view = f"import {REPOSITORY}/overlays/lock.nix {arguments}"
    expression = f"({view}).lockRecord {to_nix({'withNixpkgs': with_nixpkgs})}"
    return json.loads(nix.run("eval", "--impure", "--json", "--expr", expression).stdout)


@pytest.mark.parametrize("nix", RELEASES.values(), ids=RELEASES)
def test_it_is_the_images_own_lock_and_nothing_else(multinode, tmp_path, nix):
    record = record_of({"default": [multinode]}, tmp_path, nix)
    assert parse_lock(record, "record") == evolve(
        multinode, image=evolve(multinode.image, builder="auto")
    )

    other = read_lock(REPOSITORY / "examples/quickstart")
    packed = evolve(
        multinode, nixpkgs=NIXPKGS, image=evolve(multinode.image, builder="dockerTools")
    )
    elsewhere = evolve(other, platform=evolve(other.platform, system="other-linux"))
    assert record_of({"default": [packed, elsewhere], "serve": [other]}, tmp_path, nix) == record
    with_nixpkgs = record_of({"default": [packed]}, tmp_path, nix, with_nixpkgs=True)
    assert parse_lock(with_nixpkgs, "record").nixpkgs == NIXPKGS


def test_the_manifest_names_no_mirror_and_no_packer(project):
    def recorded(lines):
        return tomllib.loads(
            recorded_text(load_project(project.write(f'name = "a"\n{lines}').root).manifest)
        )

    nixpkgs = 'nix.nixpkgs = "github:a/b"\n'
    packed = f'{nixpkgs}image.builder = "dockerTools"\nmirrors.pypi = "https://example.org/a"'
    assert recorded(packed) == {"name": "a"}
    assert recorded(f'{nixpkgs}system.nixpkgs = ["jq"]')["nix"] == {"nixpkgs": "github:a/b"}
