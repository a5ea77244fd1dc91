"""Every command on a project with variants, and the layers that their images share."""

import json
import re
import subprocess
import tarfile

import pytest

from support.containers import run_in
from support.drivers import stand_in_driver
from support.examples import sum_in
from support.locks import released_file
from support.nixes import NIX_2_26, RELEASES
from support.projects import Project
from support.registries import registry
from support.variants import EXPECTED, FOUND, image_of, image_paths, with_variants

SMALL = """
    name = "small"
    image = { builder = "direct", devel = false, files."/note" = "note" }

    [variants.dev]
    system.packages = ["jq"]
    image.files."/note" = "dev-note"

    [variants.bare]
    without = ["image.files"]
"""
NAMES = ("default", "bare", "dev")


@pytest.fixture(scope="module")
def family(module_project, server):
    with_variants(module_project, server).git("init")
    module_project.nixgen("lock")
    return module_project


@pytest.fixture(scope="module")
def recorded_small(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("small"))
    project.write(SMALL, {"note": "for all", "dev-note": "for developers"}).nixgen("lock")
    project.nixgen("verify", "--record")
    return project


@pytest.fixture
def small(recorded_small, project):
    return recorded_small.copy_to(project.root)


def digest_lines(project):
    return "".join(f"{name} {image_of(project, name).digest}\n" for name in NAMES)


def test_the_images_share_every_layer_that_has_the_same_packages(family):
    digests = {name: family.nixgen("build", "--variant", name).stdout for name in EXPECTED}
    assert digests == {name: f"{image_of(family, name).digest}\n" for name in EXPECTED}
    assert image_paths(family) == {name: str(image_of(family, name).folder) for name in EXPECTED}
    assert family.store_path("image-dev") == str(image_of(family, "dev").folder)

    default, dev, serve = (image_of(family, name).layers for name in EXPECTED)
    own = {"remainder", "root", "python-links", "files", "record"}
    common = [layer for layer in default.items() if layer[0] not in own]
    assert {"python", "python-prefix", "python-torch", "python-mine"} <= dict(common).keys()
    assert list(dev.items())[: len(common)] == common
    lacking = [name for name, digest in common if serve.get(name) != digest]
    assert lacking[0] == "toolchain" and [name[:7] for name in lacking[1:]] == ["wheels-"]


def test_each_runs_in_its_own_environment_also_once_that_is_remembered(family):
    for name in ("dev", "serve", "dev"):
        found = family.nixgen("run", "--variant", name, "python", "-Pc", FOUND).stdout
        assert found == f"{EXPECTED[name]}\n"


@pytest.mark.parametrize("nix", RELEASES.values(), ids=RELEASES)
def test_the_flake_has_each_variants_outputs(family, nix):
    def evaluated(*words):
        return json.loads(nix.run("eval", "--json", *words, cwd=family.root).stdout)

    nix.run("flake", "check", "--no-build", cwd=family.root)
    assert image_paths(family, nix) == image_paths(family)
    checks = evaluated(".#checks.x86_64-linux", "--apply", "builtins.attrNames")
    assert {"mine", "dev_probe", "serve_python-files"} <= {*checks} and "probe" not in checks
    shells = {name: evaluated(f".#devShells.x86_64-linux.{name}.drvPath") for name in EXPECTED}
    assert len({*shells.values()}) == 3
    assert evaluated(".#variants.dev.env.outPath") != evaluated(".#env.outPath")


def test_a_variants_targets_logs_and_shells(family):
    assert "no such target" in family.nixgen("build", "probe", status=2).stderr
    assert "write --variant dev" in family.nixgen("build", "image-dev", status=2).stderr
    built = family.nixgen("build", "--variant", "dev", "probe").stdout
    assert built == f"{family.store_path('variants.dev.probe')}\n"
    family.nixgen("log", "--variant", "dev", "probe")
    assert family.nixgen("shell", "--variant", "serve", "printenv", "ROLE").stdout == "serve\n"
    listed = family.nixgen("shell", "--variant", "dev", "--build", "probe", "ls").stdout
    assert "probe.py" in listed


def test_each_is_loaded_under_its_own_tag_and_runs(family, engine):
    for name in EXPECTED:
        family.nixgen("load", "--variant", name, **engine.as_default())
    for name, tag in zip(EXPECTED, ("latest", "dev", "serve"), strict=True):
        assert run_in(engine, f"family:{tag}", "python", "-c", FOUND) == EXPECTED[name]


def test_lock_names_each_new_compile_once_with_the_variants_that_need_it(family, project):
    family.copy_to(project.root).edit('mine.path = "mine"', 'mine = { path = "mine", env.A = "1" }')
    assert project.nixgen("lock").stdout == "Will compile mine: its build settings changed\n"
    project.edit("image.devel = false", 'image.devel = false\npython.extensions.mine.env.A = "2"')
    said = project.nixgen("lock").stdout
    assert said == "Will compile mine (in serve): its build settings changed\n"
    # Another variant has this build already.
    project.edit(
        "image.devel = false", 'image.devel = false\npython.extensions.probe.path = "probe"'
    )
    assert project.nixgen("lock").stdout == "Added probe 1 (in serve)\n"


def test_a_variant_that_cannot_be_locked_leaves_all_as_it_was(family, project):
    family.copy_to(project.root).edit('"torch", ', '"torch", "plugin1", ')
    before = project.edit("image.devel = false", 'python.constraints = ["torch<1"]').snapshot()
    said = project.nixgen("lock", status=2).stderr
    assert "nixgen.toml:5: python.packages: in the variant serve, " in said
    assert project.snapshot() == before


def test_verify_covers_every_variant_and_recording_one_keeps_the_others(small):
    assert small.nixgen("verify").stdout == digest_lines(small)
    before = {name: sum_in(small.root, name) for name in NAMES}
    small.write(files={"dev-note": "changed"})
    assert "dev differs:\n" in small.nixgen("verify", status=1).stdout
    found = json.loads(small.nixgen("verify", "--json", status=1).stdout)["variants"]
    assert [name for name in found if not found[name]["matches"]] == ["dev"]
    assert small.nixgen("verify", "--variant", "bare").stdout == f"{before['bare']['digest']}\n"
    assert "First /note: changed" in small.nixgen("verify", "result-dev", status=1).stdout

    small.nixgen("verify", "--record", "--variant", "dev")
    assert [name for name in NAMES if sum_in(small.root, name) != before[name]] == ["dev"]
    assert "as the variant dev" in small.nixgen("verify", "result-dev").stderr
    small.nixgen("verify", "--variant", "default", "result-dev", status=1)
    small.nixgen("verify", "--record", "--variant", "bare", "result-dev", status=2)

    small.edit("variants.bare", "variants.plain").nixgen("lock")
    assert "no digest for the variant plain" in small.nixgen("verify", status=1).stderr
    small.nixgen("verify", "--record")
    assert "variants.bare" not in (small.root / "nixgen.sum").read_text()


def test_an_image_is_not_compared_with_another_variants_digest(small):
    (small.root / "nixgen.sum").unlink()
    small.nixgen("verify", "--record", "--variant", "default")
    assert "no digest for the variant dev" in small.nixgen("verify", "result-dev", status=1).stderr


def test_a_variant_needs_and_vendors_only_its_own_wheels(project, server, tmp_path):
    wheels = {}
    for name in ("common", "own"):
        server.add_wheel(name, "1", index="local")
        (wheel,) = server.folder.glob(f"local/{name}/*.whl")
        wheels[wheel.name] = wheel.read_bytes()
    common, own = wheels
    lists = f'python.packages = ["./{common}"]\nvariants.dev.python.packages = ["./{own}"]'
    project.write(f'name = "a"\nimage.builder = "direct"\n{lists}', wheels).nixgen("lock")
    project.nixgen("vendor", "--variant", "default", tmp_path / "vendor")
    assert [wheel.name for wheel in tmp_path.glob("vendor/project/*.whl")] == [common]
    (project.root / own).write_bytes(wheels[own] + b" ")
    project.nixgen("build", "--dry-run")
    assert own in project.nixgen("build", "--dry-run", "--variant", "dev", status=(1, 2)).stderr
    assert own in project.nix_build(".#image-dev", check=False).stderr


def test_a_vendor_folder_rebuilds_every_variant_in_an_empty_store(small, tmp_path):
    small.nixgen("vendor", tmp_path / "vendor")
    copy = Project(tmp_path / "vendor/project")
    copy.nixgen("lock", "--check")
    assert image_paths(copy) == image_paths(small)
    assert copy.nixgen("verify", "--rebuild", "--vendor", "..").stdout == digest_lines(small)


def test_a_vendor_folder_for_one_variant_has_nothing_of_the_others(small, tmp_path):
    small.nixgen("vendor", "--variant", "bare", tmp_path / "vendor")
    assert "-jq-" not in (tmp_path / "vendor/vendor.json").read_text()
    copy = Project(tmp_path / "vendor/project")
    assert not list(copy.root.glob("*note"))
    assert copy.store_path("default") == image_paths(small)["bare"]
    copy.nixgen("verify", "--variant", "bare", "--vendor", "..")
    refused = small.nixgen("build", "--variant", "dev", "--vendor", tmp_path / "vendor", status=2)
    assert "not made for the variant dev, but for bare" in refused.stderr


def test_push_and_export_give_each_its_own_name(small, tmp_path):
    with registry(tmp_path / "registry") as host:
        for name in ("default", "dev"):
            small.nixgen("push", "--variant", name, f"{host}/small")
        for name, tag in (("default", "latest"), ("dev", "dev")):
            small.nixgen("verify", "--variant", name, f"{host}/small:{tag}")
    small.nixgen("export", "--variant", "dev", "--format", "oci-archive", "-o", tmp_path / "a.tar")
    with tarfile.open(tmp_path / "a.tar") as archive:
        index = archive.extractfile("index.json").read().decode()
    assert "small:dev" in index and image_of(small, "dev").digest in index


def test_the_commands_that_describe_a_lock(small, recorded_small):
    facts = json.loads(small.nixgen("show", "--json", "--variant", "dev").stdout)
    assert (facts["image"], facts["variant"], facts["variants"]) == ("small:dev", "dev", [*NAMES])
    assert "system.packages" in small.nixgen("show", "--variant", "dev", "jq").stdout
    assert '"jq"' in small.nixgen("sbom", "--variant", "dev").stdout
    assert '"jq"' not in small.nixgen("sbom").stdout

    small.edit('"jq"', '"jq", "make"').edit("variants.bare", "variants.plain").nixgen("lock")
    lines = small.nixgen("diff", recorded_small.root, ".", status=1).stdout.splitlines()
    assert re.fullmatch(r"make \(conda\): absent -> \S+ \(in dev\)", lines[0])
    assert lines[1:] == ["the variant bare: removed", "the variant plain: added"]
    small.nixgen("diff", "--variant", "default", recorded_small.root, ".")

    script = """
        eval "$(nixgen completion bash)"
        offer() { COMP_WORDS=(nixgen "$@") COMP_CWORD=$# COMPREPLY=()
                  _nixgen_completion nixgen; echo "${COMPREPLY[*]}"; }
        offer run --variant de; offer show --variant dev jq; offer show jq; offer lock --update jq
    """
    offered = subprocess.check_output(["bash", "-c", script], cwd=small.root, text=True)
    assert offered.splitlines() == ["default dev", "jq", "", "jq"]


@pytest.mark.parametrize(
    "command",
    ["build", "log env", "run true", "shell", "show", "sbom", "verify", "verify result", "doctor",
     "vendor v", "push 127.0.0.1:9/a", "load", "export -o a.sif", "diff . ."],
)  # fmt: skip
def test_an_unknown_variant_is_refused_with_the_known_ones(recorded_small, command):
    name, *arguments = command.split()
    said = recorded_small.nixgen(name, "--variant", "deb", *arguments, status=2).stderr
    assert "has no variant deb\n  Use one of: default, bare, dev." in said


def test_nixpkgs_for_one_variant_leaves_the_others_without_it(small, nixpkgs, monkeypatch):
    monkeypatch.setenv("NIXGEN_NIX", str(NIX_2_26.program))
    pinned = f'nix.nixpkgs = "{nixpkgs}"'
    before = image_paths(small)
    small.edit('name = "small"', f'name = "small"\n{pinned}').edit('builder = "direct", ', "")
    small.edit('system.packages = ["jq"]', 'system.nixpkgs = ["hello"]').nixgen("lock")
    small.nixgen("lock", "--check")
    assert (small.root / "nixgen.lock").read_text().count("without-nixpkgs = true") == 2
    after = image_paths(small, NIX_2_26)
    assert [name for name in NAMES if before[name] != after[name]] == ["dev"]
    assert "hello" in small.nixgen("run", "--variant", "dev", "which", "hello").stdout


def test_doctor_names_the_variants_that_lack_a_gpus_arch(saxpy, tmp_path):
    (tmp_path / "libcuda.so.1").symlink_to(stand_in_driver(tmp_path))
    saxpy.edit("[image]", '[variants.turing]\ncuda.archs = ["7.5", "8.6"]\n[image]').nixgen("lock")
    said = saxpy.nixgen("doctor", LD_LIBRARY_PATH=tmp_path).stdout
    assert re.findall(r"(\w+) +gpu +Stand-in, arch (.*)", said) == [
        ("ok", "8.6"),
        ("note", "7.5 (in default)"),
        ("ok", "7.5 (in turing)"),
    ]
    said = saxpy.nixgen("doctor", "--variant", "turing", LD_LIBRARY_PATH=tmp_path).stdout
    assert "arch 7.5\n" in said and "will not run" not in said


def test_a_first_variant_keeps_the_pins_of_a_released_lock_and_its_sum(project):
    names = ("nixgen.toml", "nixgen.lock", "nixgen.sum")
    released = {name: released_file(f"examples/quickstart/{name}") for name in names}
    digest = sum_in(project.copy_example("quickstart").write(files=released).root)["digest"]
    project.edit("[image]", '[variants.bare]\nwithout = ["cuda", "python", "image"]\n[image]')
    assert not re.search("Changed|Added|Removed", project.nixgen("lock").stdout)
    project.nixgen("verify", "--record", "--variant", "bare")
    assert sum_in(project.root)["digest"] == digest != sum_in(project.root, "bare")["digest"]
