"""One commit gives one digest, whatever git does to a checkout."""

import pytest

from support.local_files import MANIFEST, clone_of, commit, copied, of, stops
from support.nixes import NIX_2_8, NIX_2_26, RELEASES
from support.projects import Project


def test_files_that_git_was_told_to_skip_are_not_missed(project):
    project.write(MANIFEST, {"src/a.py": "", "src/b.py": ""}).nixgen("lock")
    commit(project.root)
    project.git("update-index", "--skip-worktree", "src/b.py")
    project.write(files={"src/b.py": "mine alone"})
    assert "overlook changes to src/b.py" in project.nixgen("verify", "--record", status=2).stderr
    (project.root / "src/b.py").unlink()
    assert "this checkout lacks src/b.py" in project.nixgen("build", status=2).stderr


def test_a_git_lfs_pointer_is_named(project, server):
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'a' * 64}\nsize 9\n"
    project.write(MANIFEST, {"src/model.bin": "the model"}).nixgen("lock")
    project.write(files={"src/model.bin": pointer})
    assert "src/model.bin is a Git LFS pointer" in project.nixgen("build", status=2).stderr
    assert "src/model.bin is a Git LFS pointer" in stops(project)

    url, _ = server.commit("lfs", {"model.bin": pointer, "a.py": ""})
    project.write(of(f'{{ git = "{url}" }}')).nixgen("lock")
    assert "/src/model.bin is a Git LFS pointer" in project.nixgen("build", status=1).stderr
    project.write(of(f'{{ git = "{url}", exclude = ["*.bin"] }}'))
    assert copied(project.build_image()) == ["a.py"]


@pytest.fixture
def published(project):
    files = {
        "src/a.py": "a\nb\n",
        "src/run.sh": "a\n",
        "src/dos.txt": b"a\r\n",
        "src/c.bat": b"a\r\n",
    }
    project.write(MANIFEST, files | {".gitattributes": "*.bat text eol=crlf"})
    (project.root / "src/run.sh").chmod(0o755)
    (project.root / "src/link").symlink_to("a.py")
    project.git("init")
    project.nixgen("lock")
    project.nixgen("verify", "--record")
    (project.root / "result").unlink()
    commit(project.root)
    return project


@pytest.mark.parametrize(
    "setting", ["core.autocrlf=true", "core.symlinks=false", "core.fileMode=false"]
)
def test_one_commit_has_one_digest_whatever_the_settings(published, tmp_path, setting):
    clone, name = clone_of(published, tmp_path / "clone", "-c", setting), setting.partition("=")[0]
    if name == "core.fileMode":
        clone.git("config", "--replace-all", name, "false")
        for file in clone.git("ls-files").split():
            (clone.root / file).chmod(0o755)

    def agrees_or_stops():
        for nix in RELEASES.values():
            result = clone.nix_build(nix=nix, check=False)
            assert name in result.stderr if result.returncode else clone.image.digest == digest

    digest = clone.nixgen("verify").stdout.strip()
    if name != "core.symlinks":
        agrees_or_stops()
    clone.nixgen("lock")
    agrees_or_stops()


@pytest.mark.parametrize("attribute", ["export-ignore", "export-subst"])
def test_a_nix_that_reads_git_archives_stops_at_what_those_change(project, attribute):
    project.write(MANIFEST, {"src/a.py": "$Format:%H$", "src/b.py": ""}).git("init")
    digest = project.build_image().digest
    project.write(files={".gitattributes": f"src/a.py {attribute}"})
    for _ in ("before a lock", "after one"):
        commit(project.root)
        assert attribute in stops(project, nix=NIX_2_8)
        project.nix_build(nix=NIX_2_26)
        assert project.image.digest == project.nixgen("build").stdout.strip() == digest
        project.nixgen("lock")

    project.write(files={".gitattributes": f"docs {attribute}"}).nixgen("lock")
    commit(project.root)
    project.nix_build()
    assert project.image.digest == digest


def test_line_ends_that_git_converts_after_the_lock_stop_a_plain_build(project):
    project.write(MANIFEST, {"src/a.py": "", ".gitattributes": "* text=auto"}).git("init")
    project.nixgen("lock")
    commit(project.write(files={"src/new.csv": b"a\r\n"}).root)
    assert "src/new.csv has line ends that git may convert" in stops(project)
    digest = project.nixgen("build").stdout.strip()
    project.write(files={"src/new.csv": b"a\n"}).nix_build()
    assert project.image.digest == digest


def test_a_clone_builds_with_nix_alone_to_the_digest_of_a_plain_folder(project, tmp_path):
    project.write(
        MANIFEST.replace('"src"', '"."'), {"a b/ü.txt": "text", "b/__pycache__/x.pyc": ""}
    )
    plain = project.build_image()
    assert copied(plain) == ["a b", "a b/ü.txt"]

    project.git("init")
    project.nixgen("lock")
    project.git("commit", "--all", "--message=all")
    project.git("clone", ".", tmp_path / "clone")
    clone = Project(tmp_path / "clone")
    clone.nix_build(nix=NIX_2_26)
    assert clone.image.digest == plain.digest


def test_patterns_and_line_ends_in_git_do_not_break_a_clone(project, tmp_path):
    project.write('name = "a"', {".gitignore": "*.lock\n*.xz\n*.json"}).git("init")
    digest = project.build_image().digest
    project.git("commit", "--all", "--message=all")
    project.git("clone", "--config=core.autocrlf=true", ".", tmp_path / "clone")
    clone = Project(tmp_path / "clone")
    assert b"\r\n" in (clone.root / "nixgen.lock").read_bytes()
    assert clone.build_image().digest == digest
    assert clone.git("status", "--porcelain", "--untracked-files=no") == ""
