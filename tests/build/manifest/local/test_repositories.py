"""Submodules, nested clones, and projects inside a larger repository."""

from support.local_files import MANIFEST, clone_of, commit, copied, of, stops
from support.nixes import NIX_2_26, RELEASES
from support.projects import git, write_files


def test_a_repository_that_ignores_the_project_is_left_alone(project, tmp_path):
    write_files(tmp_path, {".gitignore": "*"})
    git(tmp_path, "init")
    project.write(MANIFEST, {"src/a.py": ""}).nixgen("lock")
    project.nixgen("build")
    assert (copied(project.image), git(tmp_path, "ls-files")) == (["a.py"], "")


def test_a_submodule_is_in_the_image_or_the_build_stops(project, tmp_path):
    write_files(tmp_path, {"library/lib.py": "", "library/weights.h5": ""})
    commit(tmp_path / "library")
    project.write(MANIFEST, {"src/a.py": "", ".gitignore": "*.h5"}).git("init")
    project.nixgen("lock")
    adding = ("submodule", "add", tmp_path / "library", "src/library")
    project.git("-c", "protocol.file.allow=always", *adding)
    project.git("commit", "--all", "--message=all")

    digest = project.nixgen("verify", "--record").stdout.strip()
    assert copied(project.image) == ["a.py", "library", "library/lib.py", "library/weights.h5"]
    for nix in RELEASES.values():
        assert "src/library is a git repository of its own" in stops(project, nix=nix)
    project.nix_build(".?submodules=1", nix=NIX_2_26)
    assert project.image.digest == digest

    bare = clone_of(project, tmp_path / "clone")
    assert "git submodule update --init" in bare.nixgen("build", status=2).stderr
    project.write(files={"src/library/lib.py": "edited"})
    assert "has not committed" in project.nixgen("verify", "--record", status=2).stderr


def test_a_nested_clone_is_in_the_image_but_gets_no_recorded_digest(project):
    project.write(MANIFEST, {"src/a.py": "", "src/other/b.py": ""}).git("init")
    commit(project.root / "src/other")
    project.nixgen("lock")
    project.nixgen("build")
    assert copied(project.image) == ["a.py", "other", "other/b.py"]
    assert "Build with `nixgen build`" in stops(project)
    assert "no clone of this one" in project.nixgen("verify", "--record", status=2).stderr


def test_a_project_in_a_folder_of_its_repository(project, tmp_path):
    write_files(tmp_path, {".gitignore": "# Ours\n/project/*.yaml\nlibrary/", "library/lib.py": ""})
    commit(tmp_path / "library")
    git(tmp_path, "init")
    plain = project.write(of('"."'), {"a.py": "", "secrets.yaml": ""}).build_image()
    assert copied(plain) == ["a.py"]

    download = project.copy_to(tmp_path.with_name(f"{tmp_path.name}-download"))
    assert download.build_image().digest == plain.digest
    assert download.nixgen("build").stdout == f"{plain.digest}\n"

    project.git("-c", "protocol.file.allow=always", "submodule", "add", tmp_path / "library", "lib")
    for nix in RELEASES.values():
        assert "lib is a git repository of its own" in stops(project, nix=nix)


def test_a_submodule_of_which_nothing_counts_stops_no_build(project):
    modules = '[submodule "gone"]\n\tpath = gone\n\turl = ../gone'
    project.write(of('"."'), {".gitmodules": modules}).git("init")
    digest = project.build_image().digest
    assert project.nixgen("build").stdout == f"{digest}\n"
