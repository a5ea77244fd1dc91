"""No command removes or overwrites what it did not write, or needs to write in the project."""

import json
import subprocess

import pytest

from support.projects import Project, write_files

MANIFEST = 'name = "mine"\nimage.files."/src" = "src"\n'


@pytest.fixture(scope="module")
def built(module_project):
    module_project.write(MANIFEST, {"src/a.py": "a", "src/old/b.py": ""}).nixgen("lock")
    module_project.nixgen("verify", "--record")
    return module_project


@pytest.fixture
def mine(built, project):
    return built.copy_to(project.root)


def refused(project, *arguments, around=None, status=2):
    before = (around or project).snapshot()
    errors = project.nixgen(*arguments, status=status).stderr
    assert (around or project).snapshot() == before
    return errors


def test_another_programs_vendor_folder_is_left_alone(mine):
    files = {"vendor.json": '{"package": []}', "project/notes": "mine", "project/.git/HEAD": ""}
    write_files(mine.root / "vendor", files)
    assert "holds other files" in refused(mine, "vendor", "vendor")


def test_vendoring_again_replaces_only_what_nixgen_wrote_and_nobody_changed(mine, tmp_path):
    folder = Project(tmp_path / "vendor")
    mine.nixgen("vendor", folder.root)
    copy = Project(folder.root / "project")
    assert "the project itself" in refused(copy, "vendor", "..", around=folder)
    for name in ("project/notes", "project/src/a.py", "store/notes", "README"):
        file = folder.root / name
        before = file.exists() and file.read_bytes()
        file.write_text("my own")
        assert f"would have to replace {name}" in refused(
            mine, "vendor", folder.root, around=folder
        )
        file.write_bytes(before) if before else file.unlink()

    copy.nixgen("build")
    (mine.root / "src/old/b.py").unlink()
    mine.write(files={"src/a.py": "new"}).nixgen("vendor", folder.root)
    assert [file.read_text() for file in (copy.root / "src").iterdir()] == ["new"]
    assert copy.nixgen("build").stdout == mine.nixgen("build").stdout


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("nixgen.toml", "no exported image"),
        ("notes.tar", "no exported image"),
        ("nix/builders/new.tar", "needs this name"),
        ("src/image.tar", "become an input itself"),
    ],
)
def test_export_overwrites_only_an_export(mine, name, message):
    subprocess.run(["tar", "-cf", "notes.tar", "src"], cwd=mine.root, check=True)
    assert message in refused(mine, "export", "--format", "oci-archive", "-o", name)


def test_export_replaces_its_own_file(mine):
    for kind in ("docker-archive", "oci-archive", "oci-archive"):
        mine.nixgen("export", "--format", kind, "-o", "image")
    index = subprocess.check_output(["tar", "-xOf", mine.root / "image", "index.json"])
    assert json.loads(index)["manifests"][0]["digest"] == mine.image.digest


def test_a_link_of_the_users_that_is_named_result_stays(mine, tmp_path):
    (mine.root / "result").unlink()
    (mine.root / "result").symlink_to(tmp_path)
    assert "is in the way" in mine.nixgen("build", status=1).stderr
    assert (mine.root / "result").readlink() == tmp_path


@pytest.mark.parametrize("name", ["flake.lock", "nix/.gitattributes", "nix/state.json"])
def test_a_first_lock_overwrites_no_file_of_a_name_that_it_needs(built, project, name):
    project.write(
        'name = "a"', {name: "{}", "nixgen.lock": (built.root / "nixgen.lock").read_text()}
    )
    assert f"{name}: nixgen needs this name" in refused(project, "lock")


def test_nor_does_a_later_one(mine):
    mine.write(f"{MANIFEST}python = {{}}", {"nix/overlays/python.nix": "_: _: { }"})
    assert "nix/overlays/python.nix: nixgen needs this name" in refused(mine, "lock")


def test_a_read_only_project_is_verified_and_exported(built, mine, tmp_path):
    (mine.root / "result").unlink()
    mine.git("init")
    mine.nixgen("lock")
    subprocess.run(["mount", "--bind", "-o", "ro", mine.root, mine.root], check=True)
    try:
        mine.nixgen("lock", "--check")
        assert mine.nixgen("verify").stdout == f"{built.image.digest}\n"
        mine.nixgen("export", "--format", "oci-archive", "-o", tmp_path / "image")
    finally:
        subprocess.run(["umount", mine.root], check=True)
    assert (tmp_path / "image").stat().st_size > 10**6
