"""`exclude`, and files that look like secrets."""

import secrets
from pathlib import Path

from support.local_files import MANIFEST, copied, of, stops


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


def test_a_pattern_for_folders_is_not_meant_for_a_script_of_that_name(project):
    project.write(of('{ path = "src", exclude = ["build/"] }'), {"src/build": ""})
    assert copied(project.build_image()) == ["build"]
