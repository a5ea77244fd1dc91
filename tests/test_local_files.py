"""Which of the user's files reach the image, with and without git."""

import os
import secrets
import shutil
from pathlib import Path

import pytest

from nixgen.manifest.local.files import LocalFiles
from nixgen.manifest.project import load_project
from support.nixes import NIX_2_8, NIX_2_26
from support.projects import Project, git, write_files

MANIFEST = """
    name = "local"
    [image.files]
    "/src" = "src"
"""


def copied(image, folder="/src"):
    return sorted(p.removeprefix(f"{folder}/") for p in image.files if p.startswith(f"{folder}/"))


@pytest.mark.parametrize("with_git", [True, False])
def test_init_then_lock_then_nix_build_works(tmp_path, with_git):
    project = Project(tmp_path / "new")
    if with_git:
        project.git("init")
    project.nixgen("init", "--template", "minimal")
    assert project.build_image().config["WorkingDir"] == "/workspace"
    assert "exists already" in project.nixgen("init", status=2).stderr


@pytest.fixture(scope="module")
def pins(tmp_path_factory):
    first = Project(tmp_path_factory.mktemp("pins")).write('name = "local"')
    first.nixgen("lock")
    return (first.root / "nixgen.lock").read_text()


@pytest.fixture
def project(project, pins):
    """With a lock to start from, so that no test waits for a solve."""
    return project.write(files={"nixgen.lock": pins})


def of(entry):
    return MANIFEST.replace('"src"', entry)


def commit(folder):
    git(folder, "init", "--quiet")
    git(folder, "add", "--all")
    git(folder, "commit", "--message=all")


def clone_of(project, folder, *options):
    project.git("-c", "protocol.file.allow=always", "clone", *options, ".", folder)
    return Project(folder)


def stops(project, *arguments, nix=NIX_2_26):
    result = project.nix_build(*arguments, nix=nix, check=False)
    assert result.returncode
    return result.stderr


def test_a_new_file_stops_every_command_until_it_is_added_or_left_out(project):
    files = {"src/a.py": "", "src/.env": "", "src/__pycache__/a.pyc": "", ".gitignore": ".env"}
    project.write(MANIFEST, files).git("init")
    assert copied(project.build_image()) == ["a.py"]

    project.write(files={"src/new.py": "", "src/.a.py.swp": ""})
    for command in (["lock"], ["build"], ["verify", "--record"], ["push", "127.0.0.1:9/a"]):
        errors = project.nixgen(*command, status=2).stderr
        assert 'nixgen.toml:3: image.files."/src": git does not track src/new.py, so' in errors
    assert not (project.root / "nixgen.sum").exists()
    project.nixgen("run", "true")

    project.git("add", "src/new.py")
    project.nixgen("build")
    assert copied(project.image) == ["a.py", "new.py"]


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


def test_a_repository_that_ignores_the_project_is_left_alone(project, tmp_path):
    write_files(tmp_path, {".gitignore": "*"})
    git(tmp_path, "init")
    project.write(MANIFEST, {"src/a.py": ""}).nixgen("lock")
    project.nixgen("build")
    assert (copied(project.image), git(tmp_path, "ls-files")) == (["a.py"], "")


def test_what_is_excluded_reaches_neither_git_nor_the_store_nor_a_vendor_folder(project, tmp_path):
    mark = secrets.token_hex(8)
    manifest = of('{ path = ".", exclude = [".env", "*.bin"] }').replace(
        "[image", 'nix.overlays = ["mine.nix"]\n[image'
    )
    files = {"a.py": mark[:8], ".env": mark, f"{mark}.bin": "", "mine.nix": "_: _: { } # not ./."}
    project.write(manifest, files).git("init")
    project.nixgen("lock")
    project.git("commit", "--all", "--message=all")
    assert {".env", f"{mark}.bin", "a.py"} & {*project.git("ls-files").split()} == {"a.py"}

    before = set(Path("/nix/store").iterdir())
    digest = project.nixgen("build").stdout.strip()
    project.nixgen("vendor", tmp_path / "vendor")
    added = set(Path("/nix/store").iterdir()) - before
    assert added
    for folder in (*added, tmp_path / "vendor/project"):
        assert not (folder / f"{mark}.bin").exists()
    assert not (tmp_path / "vendor/project/.env").exists()
    assert project.build_image().digest == digest


KEY = "-----BEGIN OPENSSH PRIVATE KEY-----\nb3BlbnNzaA\n-----END OPENSSH PRIVATE KEY-----\n"


def test_a_secret_goes_in_only_through_an_entry_of_its_own(project):
    harmless = {
        "src/.env.example": "TOKEN=",
        "src/ca.pem": "-----BEGIN CERTIFICATE-----\n",
        "src/.azure/tests.yml": "",
        "src/nccl.env": "NCCL_DEBUG=INFO",
        "src/pem.py": "HEADER = '-----BEGIN RSA PRIVATE KEY-----'",
    }
    project.write(MANIFEST, harmless).git("init")
    found = {
        "deploy.pem": KEY,
        ".env.production": "",
        ".netrc": "",
        ".env.local.bak": "",
        ".aws/credentials": "",
        "account.json": '{"key": "-----BEGIN PRIVATE KEY-----\\n' + "A" * 64 + '"}',
        "prod.env": "HF_TOKEN=abcdefghij",
    }
    for name, text in found.items():
        project.write(files={f"src/{name}": text})
        assert f"src/{name} looks like a secret" in project.nixgen("lock", status=2).stderr
        assert project.git("ls-files") == ""
        (project.root / "src" / name).unlink()
    project.nixgen("lock")

    project.write(files={"src/deploy.pem": KEY}).git("add", "src")
    assert "src/deploy.pem looks like a secret" in project.nixgen("build", status=2).stderr
    assert "src/deploy.pem looks like a secret" in stops(project)
    project.write(MANIFEST + '"/src/deploy.pem" = { path = "src/deploy.pem", mode = "600" }')
    assert len(copied(project.build_image())) == len(harmless) + 2


def test_exclude_has_the_syntax_of_gitignore_for_local_and_fetched_trees(project, server):
    tree = dict.fromkeys(["a.txt", "keep.txt", "logs/1", "b/logs", "b/é.txt", "c/d", "b/c/d"], "")
    exclude = '["*.txt", "!keep.txt", "logs/", "./c/d"]'
    url, _ = server.commit("tree", tree)
    manifest = of(f'{{ path = "src", exclude = {exclude} }}')
    manifest += f'"/fetched" = {{ git = "{url}", exclude = {exclude} }}'
    image = project.write(manifest, {f"src/{name}": "" for name in tree}).build_image()
    assert copied(image) == ["b", "b/c", "b/c/d", "b/logs", "keep.txt"]
    assert copied(image, "/fetched") == sorted([*copied(image), "c"])
    assert project.nixgen("build").stdout == f"{image.digest}\n"


@pytest.mark.parametrize(
    ("exclude", "message"),
    [
        ('"src/notes.md"', "'src/notes.md' does not match src/notes.md\n  Write '/notes.md'"),
        ('"/src/data"', "does not match src/data/\n"),
        ('"notes.md/"', "Write 'notes.md'"),
        ('"*.{md,txt}"', "Write '*.md'"),
        ("'data\\a'", "Write 'data/a'"),
        ('"data", "!data/a"', 'Leave out "data/*" instead'),
    ],
)
def test_a_pattern_that_misses_its_file_is_refused(project, exclude, message):
    files = {"src/a.py": "", "src/notes.md": "", "src/data/a": ""}
    project.write(of(f'{{ path = "src", exclude = ["*.unmatched", {exclude}] }}'), files)
    errors = project.nixgen("lock", status=2).stderr
    assert message in errors
    assert errors.count("error: nixgen.toml:3") == 1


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
    for nix in (NIX_2_8, NIX_2_26):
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
        for nix in (NIX_2_8, NIX_2_26):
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


def test_what_an_editable_build_leaves_in_its_folder_is_not_copied(project):
    manifest = of('"."').replace(
        "[image", 'python.extensions.a = { path = "p[1]", editable = true }\n[image'
    )
    left = ["p[1]/a/_a.cpython-312-x86_64-linux-gnu.so", "p[1]/a.egg-info/PKG-INFO"]
    own = {"p[1]/pyproject.toml": '[project]\nname = "a"\nversion = "1"', "b.abi3.so": ""}
    project.write(manifest, own | dict.fromkeys(left, ""))
    assert LocalFiles.for_image(load_project(project.root)).names == sorted(own)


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
    for nix in (NIX_2_8, NIX_2_26):
        assert "lib is a git repository of its own" in stops(project, nix=nix)


def test_a_submodule_of_which_nothing_counts_stops_no_build(project):
    modules = '[submodule "gone"]\n\tpath = gone\n\turl = ../gone'
    project.write(of('"."'), {".gitmodules": modules}).git("init")
    digest = project.build_image().digest
    assert project.nixgen("build").stdout == f"{digest}\n"


def test_line_ends_that_git_converts_after_the_lock_stop_a_plain_build(project):
    project.write(MANIFEST, {"src/a.py": "", ".gitattributes": "* text=auto"}).git("init")
    project.nixgen("lock")
    commit(project.write(files={"src/new.csv": b"a\r\n"}).root)
    assert "src/new.csv has line ends that git may convert" in stops(project)
    digest = project.nixgen("build").stdout.strip()
    project.write(files={"src/new.csv": b"a\n"}).nix_build()
    assert project.image.digest == digest


def test_the_first_lock_stages_no_leftover_and_works_in_a_hook(project):
    project.write(MANIFEST, {"src/a.py": "", "src/a.py~": "", "src/old.sif": ""}).git("init")
    hook = project.root / ".git/hooks/pre-commit"
    hook.write_text(f"#!/bin/sh\nexec {' '.join(project.command)} lock")
    hook.chmod(0o755)
    project.git("add", "nixgen.toml")
    project.git("commit", "--all", "--message=all")
    assert project.git("ls-tree", "-r", "--name-only", "HEAD", "src") == "src/a.py"


def test_a_pattern_for_folders_is_not_meant_for_a_script_of_that_name(project):
    project.write(of('{ path = "src", exclude = ["build/"] }'), {"src/build": ""})
    assert copied(project.build_image()) == ["build"]


def test_git_stash_works_after_the_first_lock(project):
    project.write(files={"README": ""}).git("init")
    project.git("add", "README")
    project.git("commit", "--message=first")
    project.write(MANIFEST, {"src/a.py": "mine"}).nixgen("lock")
    project.git("stash")
    project.git("stash", "pop")
    assert copied(project.build_image()) == ["a.py"]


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


def test_nixgen_builds_where_git_ignores_the_generated_files(project, tmp_path):
    project.write(MANIFEST, {"src/a.py": "", ".gitignore": "/nix/\n/flake.*\n"}).git("init")
    project.nixgen("lock")
    assert "flake.nix" not in project.git("ls-files")
    assert (
        Project(tmp_path).nixgen("-C", project.root, "build").stdout == f"{project.image.digest}\n"
    )


def test_a_path_that_git_ignores_is_refused(project):
    project.write(MANIFEST, {"src/a.py": "", ".gitignore": "src"}).git("init")
    assert "nixgen.toml:3: image.files" in project.nixgen("lock", status=2).stderr


def test_patterns_and_line_ends_in_git_do_not_break_a_clone(project, tmp_path):
    project.write('name = "a"', {".gitignore": "*.lock\n*.xz\n*.json"}).git("init")
    digest = project.build_image().digest
    project.git("commit", "--all", "--message=all")
    project.git("clone", "--config=core.autocrlf=true", ".", tmp_path / "clone")
    clone = Project(tmp_path / "clone")
    assert b"\r\n" in (clone.root / "nixgen.lock").read_bytes()
    assert clone.build_image().digest == digest
    assert clone.git("status", "--porcelain", "--untracked-files=no") == ""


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
