"""Builds from a mirror whose file has changed, and from a wheel that leaves its folder."""

import pytest

pytestmark = pytest.mark.usefixtures("short_timeout")


def test_a_build_takes_no_other_bytes_from_a_mirror(locked_python, server, tmp_path):
    project = locked_python.copy_to(tmp_path)
    url = server.add("data.txt", f"as locked for {tmp_path}")
    project.edit("[python]", f'image.files."/data".url = "{url}"\n[python]')
    project.nixgen("lock")
    server.add("data.txt", "changed since")
    errors = project.nixgen("build", status=1, XDG_CACHE_HOME=tmp_path / "cache").stderr
    assert f"cannot download {url}: its SHA-256 is" in errors
    assert "hash mismatch" in project.nix_build(check=False).stderr


def test_a_wheel_cannot_write_outside_its_store_path(locked_python, server, tmp_path):
    files = {f"{'../' * 12}{tmp_path}/outside": ""}
    index = server.add_wheel("climber", "1", files=files)
    project = locked_python.copy_to(tmp_path / "project")
    project.edit("[python]", f'[python]\npackages = ["climber"]\nindexes = ["{index}"]')
    project.nixgen("lock", NIXGEN_TIMEOUT=60)
    assert "outside" in project.nix_build(".#python", check=False).stderr
    assert not (tmp_path / "outside").exists()
