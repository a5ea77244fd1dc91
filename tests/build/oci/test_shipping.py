"""`push`, `load` and `export`, with the real programs that take their results."""

import json
import os
import re
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest

from nixgen.oci.tools import host_tool, pinned_tool
from support.containers import output_of, run_in
from support.projects import write_files
from support.registries import LOGIN, registry
from support.shipping import SAYS


def test_push_takes_dockers_helper_and_sends_only_what_is_missing(ship, engine, tmp_path):
    user, password = LOGIN
    answer = json.dumps({"Username": user, "Secret": password})
    write_files(tmp_path, {"bin/docker-credential-vault": f"#!/bin/sh\necho '{answer}'"})
    (tmp_path / "bin/docker-credential-vault").chmod(0o755)
    project = ship.copy_to(tmp_path / "project")
    with registry(tmp_path / "registry", with_login=True) as host:
        assert "401 Unauthorized" in project.nixgen("push", f"{host}/ship", status=1).stderr
        write_files(tmp_path, {"config.json": json.dumps({"credHelpers": {host: "vault"}})})
        docker = {"DOCKER_CONFIG": tmp_path, "PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}

        def pushed_blobs():
            log = tmp_path / "registry/log"
            before = len(log.read_text())
            name = project.nixgen("push", f"{host}/ship", **docker).stdout.strip()
            return name, set(re.findall(r'"PUT \S+digest=sha256%3A(\w+)', log.read_text()[before:]))

        name, blobs = pushed_blobs()
        assert name == f"{host}/ship@{ship.image.digest}"
        assert len(blobs) == len(ship.image.layers) + 1
        login = ["--tls-verify=false", f"--creds={user}:{password}"]
        output_of(*engine.command, "pull", *login, name)
        assert run_in(engine, name, "pulled") == f"{SAYS}pulled"

        project.write(files={"note": "second"})
        blobs = pushed_blobs()[1]
        new = (project.image.layers["files"], project.image.manifest["config"]["digest"])
        assert blobs == {digest.removeprefix("sha256:") for digest in new}


# No registry has crane 0.21.7 or later, so this stands in for one, unless TEST_CRANE names one.
NEW_CRANE = """
    #!/bin/sh
    [ "$1" != version ] || exec echo {version}
    [ -z "$(find "$3/blobs" -type l)" ] || {{ echo "Error: layout blob is a symlink" >&2; exit 1; }}
    exec {older} "$@"
"""


@pytest.mark.parametrize(
    ("version", "can_download"), [("v0.21.7", True), ("0a1b2c3", True), ("0.21.9", False)]
)
def test_push_with_a_crane_that_refuses_links(ship, tmp_path, version, can_download):
    write_files(tmp_path, {"crane": NEW_CRANE.format(version=version, older=pinned_tool("crane"))})
    (tmp_path / "crane").chmod(0o755)
    crane = Path(os.environ.get("TEST_CRANE", tmp_path / "crane"))
    env = {"PATH": f"{crane.parent}:{os.environ['PATH']}"}
    if not can_download:
        env |= {"XDG_CACHE_HOME": tmp_path, "NIXGEN_MIRROR_CONDA_FORGE": f"file://{tmp_path}/none"}
    with registry(tmp_path / "registry") as host:
        by_hand = [crane, "push", "--", ship.image.folder, f"{host}/ship"]
        assert "is a symlink" in subprocess.run(by_hand, capture_output=True, text=True).stderr
        result = ship.nixgen("push", f"{host}/ship", **env)
    assert result.stdout == f"{host}/ship@{ship.image.digest}\n"
    assert ("Copying the layers" in result.stderr) == (not can_download)
    assert list(tmp_path.glob("nixgen/exports/*")) == []


def test_podman_loads_it_by_its_name_with_its_digest(ship, engine):
    assert ship.nixgen("load", **engine.as_default()).stdout == "ship:v1\n"
    listing = output_of(*engine.command, "images", "--format={{.Repository}}:{{.Tag}} {{.Digest}}")
    assert listing == f"localhost/ship:v1 {ship.image.digest}"
    assert run_in(engine, "ship:v1") == f"{SAYS}by default"


def test_the_archives_load_and_the_oci_one_keeps_the_digest(ship, engine, tmp_path):
    for kind in ("oci-archive", "docker-archive"):
        ship.nixgen("export", "--format", kind, "-o", tmp_path / kind)
        assert "ship:v1" in output_of(*engine.command, "load", "--input", tmp_path / kind)
        assert run_in(engine, "ship:v1") == f"{SAYS}by default"
        engine.forget_all()
    with tarfile.open(tmp_path / "oci-archive") as archive:
        (manifest,) = json.load(archive.extractfile("index.json"))["manifests"]
    assert manifest["digest"] == ship.image.digest


def test_the_sqsh_has_the_images_files_and_what_enroot_reads(ship, tmp_path):
    assert shutil.which("sqfstar"), "every host with enroot has its distribution's"
    ship.nixgen("export", "-o", tmp_path / "ship.sqsh")
    root = tmp_path / "root"
    unsquashfs = host_tool("sqfstar").with_name("unsquashfs")
    output_of(unsquashfs, "-d", root, tmp_path / "ship.sqsh")
    found = {f"/{path.relative_to(root)}": path.lstat() for path in root.rglob("*")}
    assert found.keys() - ship.image.files.keys() == {"/etc/fstab", "/etc/rc"}
    assert all(found[path].st_mode & 0o7777 == file[1] for path, file in ship.image.files.items())
    assert (root / "etc/os-release").read_text() == "ID=mine"

    # As enroot starts it: the variables of /etc/environment, and /etc/rc through /bin/sh.
    variables = (root / "etc/environment").read_text().splitlines()
    assert variables == ship.image.config["Env"]
    start = ["env", "-i", *variables, shutil.which("chroot"), root, "/bin/sh", "/etc/rc"]
    assert output_of(*start) == f"{SAYS}by default"
    assert output_of(*start, "a  b") == f"{SAYS}a  b"


def test_a_failed_export_leaves_the_old_file_and_nothing_else(ship, tmp_path):
    project = ship.copy_to(tmp_path / "project").edit("it's a b", "two\\nlines")
    project.nixgen("lock")
    write_files(tmp_path, {"out/ship.sqsh": "old"})
    errors = project.nixgen("export", "-o", tmp_path / "out/ship.sqsh", status=1).stderr
    assert "GREETING has several lines" in errors
    assert [file.read_text() for file in (tmp_path / "out").iterdir()] == ["old"]
    assert "give --format" in project.nixgen("export", "-o", "ship.tar", status=2).stderr
