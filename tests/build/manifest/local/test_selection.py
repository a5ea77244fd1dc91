"""Which of the user's files reach the image, with and without git."""

import os
import shutil

from support.local_files import MANIFEST, copied, of, stops
from support.nixes import NIX_2_8
from support.projects import Project, write_files


def test_gitignore_holds_without_git_and_personal_settings_never_do(project, tmp_path):
    files = {".gitignore": ".env\n/out/", ".env": "A=1", "out/a": "", "in/out/a": "", "a.dat": ""}
    plain = project.write(of('"."'), files).build_image()
    assert copied(plain) == [".gitignore", "a.dat", "in", "in/out", "in/out/a"]
    assert project.nixgen("build").stdout == f"{plain.digest}\n"

    project.git("init")
    project.git("config", "core.excludesFile", tmp_path / "ignore")
    write_files(tmp_path, {"ignore": "*.dat\n*.lock", "project/.git/info/exclude": "in"})
    assert project.build_image().digest == plain.digest
    assert "Leave `path:` out" in stops(project, "path:.")


def test_a_link_must_lead_somewhere_in_the_image(project):
    project.write(MANIFEST, {"src/a.py": "", "common/b.py": ""})
    links = {"common": "../common", "shell": "/bin/bash", "data": "/scratch/data", "b": "a.py"}
    for name, target in links.items():
        (project.root / "src" / name).symlink_to(target)
    project.nixgen("lock")
    errors = project.nixgen("build", status=1).stderr
    assert "src/common is a link to ../common, which the image lacks" in errors
    assert ("src/data is a link" in errors, "src/shell" in errors) == (True, False)

    project.write(MANIFEST + '"/common" = "common"\n"/src/data".link = "/scratch/data"')
    assert copied(project.build_image()) == sorted(["a.py", *links])


def test_ignored_source_files_are_named_and_count_once_tracked(project, tmp_path):
    files = {
        "src/a.py": "",
        "src/data/loader.py": "",
        "src/venv/pyvenv.cfg": "",
        "src/venv/a.py": "",
    }
    project.write(of('"."'), files | {".gitignore": "data/\nvenv/"}).git("init")
    assert "source files out: src/data/loader.py. " in project.nixgen("lock").stderr

    project.git("add", "--force", "src/data/loader.py")
    built = project.nixgen("build")
    assert "source files out" not in built.stderr
    assert "src/data/loader.py" in copied(project.image)
    project.nixgen("vendor", tmp_path / "vendor")
    moved = Project(tmp_path / "vendor/project").copy_to(tmp_path / "moved")
    moved.nix_build()
    assert f"{moved.image.digest}\n" == moved.nixgen("build").stdout == built.stdout


def test_an_unchanged_project_is_not_copied_again_and_every_edit_is_seen(project, tmp_path):
    project.write(MANIFEST, {"src/a.py": "1"}).nixgen("lock")
    spy, file = tmp_path / "nix", project.root / "src/a.py"
    spy.write_text(f'#!/bin/sh\necho "$@" >>{tmp_path}/calls\nexec {NIX_2_8.program} "$@"')
    spy.chmod(0o755)
    first = project.nixgen("build").stdout
    assert project.nixgen("build", NIXGEN_NIX=spy).stdout == first
    assert "path:" not in (tmp_path / "calls").read_text()

    times = file.stat()
    file.write_text("2")
    os.utime(file, ns=(times.st_atime_ns, times.st_mtime_ns))
    second = project.nixgen("build").stdout
    file.chmod(0o755)
    assert len({first, second, project.nixgen("build").stdout}) == 3


def test_names_that_resemble_nixgens_are_the_users(project):
    files = {"result-plots/a.svg": "", "nix/shell.nix": "", "a/flake.nix": ""}
    image = project.write(MANIFEST.replace('"src"', '"."'), files).build_image()
    assert copied(image) == sorted([*files, "a", "nix", "result-plots"])
    assert project.nixgen("build").stdout == f"{image.digest}\n"


def test_an_overlay_gets_the_files_that_it_names_and_no_others(project, tmp_path):
    overlay = """
        final: prev: {
          # As in ../notes/a.
          image = prev.image.override {
            files = map (f: { at = "/src/${baseNameOf f}"; text = builtins.readFile f; }) [
              (import ../common.nix)
              (../. + "/joined.txt")
              ../parts/${"b"}.txt
              (final.root + "/rooted.txt")
            ] ++ [ { at = "/src/script"; text = "cd ../notes/a"; } ];
          };
        }
    """
    read = {"common.nix": "./deep/a.txt", "deep/a.txt": "", "joined.txt": "", "parts/b.txt": ""}
    files = read | {"rooted.txt": "", "mine/a.nix": overlay, "notes/a": "", "deep/other": ""}
    project.write('name = "local"\nnix.overlays = ["mine/a.nix"]', files).git("init")
    image = project.build_image()
    assert copied(image) == ["a.txt", "b.txt", "joined.txt", "rooted.txt", "script"]
    assert project.git("ls-files", "--others").split() == ["deep/other", "notes/a", "result"]
    assert project.nixgen("build").stdout == f"{image.digest}\n"

    shutil.rmtree(project.root / ".git")
    project.write(files={".gitignore": "*.key", "parts/my.key": ""})
    assert "an overlay could read parts/my.key" in stops(project)
    (project.root / "parts/my.key").rename(project.root / "parts/__pycache__")
    assert "an overlay could read parts/__pycache__" in stops(project)
    assert project.nixgen("build").stdout == f"{image.digest}\n"


def test_a_flake_of_ones_own_is_told_to_say_how_nix_got_it(project):
    flake = "{ outputs = { self }: import ./nix { }; }"
    files = {"flake.nix": flake, ".gitignore": "*.log", "src/a.py": "", "src/a.log": ""}
    project.write(MANIFEST, files).nixgen("lock")
    assert "import ./nix { inherit self; }" in stops(project)
    project.edit("{ };", "{ inherit self; };", "flake.nix").nix_build()
    assert copied(project.image) == ["a.py"]
