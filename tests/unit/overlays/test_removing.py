"""Removing what a build has left."""

import subprocess
import sys

from support.nixes import WITHOUT_NAMESPACES


def test_an_ordinary_user_can_remove_read_only_folders_and_no_link_is_followed(tmp_path):
    for name in ("work/a/b", "outside"):
        (tmp_path / name).mkdir(parents=True)
    (tmp_path / "work/a/b/link").symlink_to(tmp_path / "outside")
    for name, mode in {"work/a/b": 0o555, "work/a": 0, "outside": 0o555}.items():
        (tmp_path / name).chmod(mode)
    code = "from nixgen.overlays.steps.lib.trees import Path, remove; remove(Path('work'))"
    subprocess.run([*WITHOUT_NAMESPACES, sys.executable, "-c", code], cwd=tmp_path, check=True)
    assert [(p.name, p.stat().st_mode & 0o777) for p in tmp_path.iterdir()] == [("outside", 0o555)]
