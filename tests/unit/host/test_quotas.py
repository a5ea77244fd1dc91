"""The quota programs' tables. These machines have no quotas, so scripts stand in for them."""

from pathlib import Path

import pytest

from nixgen.host.mounts import Mount
from nixgen.host.quotas import Room, quotas
from support.projects import write_files

QUOTA = """
    echo 'Disk quotas for user me (uid 1000): '
    echo '     Filesystem  blocks   quota   limit   grace   files   quota   limit   grace'
    echo 'nas2:/vol/home7   1200*   1000    2000 1798675200     40       0     100       0'
    exit 1
"""
LFS = """
    case $* in
      project*) echo '   77 P /lustre/a folder' ;;
      *' -u '*) printf '/lustre/scratch/2\\n    500   0   0   -   9   0   0   -\\n' ;;
      *' -g '*) echo '   /lustre  100  300  400  -  90*  80  99  6d23h59m' ;;
      *'-p 77'*) echo '   /lustre  100  0  150  -  5  0  0  -' ;;
    esac
"""
MMLSQUOTA = """
    [ "$4" = fs1 ] || exit 22
    top=HEADER:version:reserved:reserved:filesystemName:quotaType:id:name
    top=$top:blockUsage:blockQuota:blockLimit:blockInDoubt:blockGrace
    top=$top:filesUsage:filesQuota:filesLimit:filesInDoubt:filesGrace:remarks:fid:filesetname:
    echo mmlsquota:user:$top
    [ "$2" = -u ] || exit 0
    echo mmlsquota:user:0:1:::fs1:USR:1000:me:10:20:30:0:none:1:2:3:0:none::1:home:
    echo mmlsquota:user:0:1:::fs1:USR:1000:me:10:50:60:0:none:1:7:8:0:none::2:work:
"""
PROGRAMS = {
    "quota": QUOTA,
    "lfs": LFS,
    "mmlsquota": MMLSQUOTA,
    "mmlsattr": "echo 'fileset name:         work'",
}


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("nfs4", [Room("your quota", 0, 60)]),
        (
            "lustre",
            [Room("your group's quota", 200 * 1024, 0), Room("the project's quota", 51200, None)],
        ),
        ("gpfs", [Room("your quota", 40 * 1024, 6)]),
    ],
)
def test_the_room_is_what_the_lower_limit_leaves(tmp_path, monkeypatch, kind, expected):
    mount = Mount(Path("/somewhere"), kind, (), "/dev/fs1")
    monkeypatch.setenv("PATH", str(tmp_path))
    assert quotas(tmp_path, mount) == []
    write_files(tmp_path, {name: f"#!/bin/sh\n{script}" for name, script in PROGRAMS.items()})
    for name in PROGRAMS:
        (tmp_path / name).chmod(0o755)
    assert quotas(tmp_path, mount) == expected
