"""Archives that reach outside their folder."""

import io
import tarfile
import zipfile

import pytest

from nixgen.overlays.steps.lib.archives import unpack
from nixgen.overlays.steps.lib.step import BuildError


def member(name, kind=tarfile.REGTYPE, target=""):
    header = tarfile.TarInfo(name)
    header.type, header.linkname = kind, target
    return header


@pytest.mark.parametrize(
    "members",
    [
        [member("../outside")],
        [member("a/../../outside")],
        [member("link", tarfile.SYMTYPE, ".."), member("link/outside")],
        [member("link", tarfile.LNKTYPE, "../kept"), member("link")],
        [member("device", tarfile.CHRTYPE)],
    ],
)
def test_a_tar_that_reaches_outside_is_refused(tmp_path, members):
    (tmp_path / "kept").write_text("kept")
    with tarfile.open(tmp_path / "source.tar", "w") as archive:
        for header in members:
            archive.addfile(header, io.BytesIO())
    (tmp_path / "folder").mkdir()
    with pytest.raises(BuildError, match=r"cannot unpack source\.tar"):
        unpack(tmp_path / "source.tar", tmp_path / "folder")
    assert {path.name for path in tmp_path.iterdir()} == {"kept", "source.tar", "folder"}
    assert (tmp_path / "kept").read_text() == "kept"


def test_absolute_and_climbing_names_stay_inside(tmp_path):
    with zipfile.ZipFile(tmp_path / "source.zip", "w") as zipped:
        zipped.writestr("../climbing", "")
        zipped.writestr(f"{tmp_path}/absolute", "")
    with tarfile.open(tmp_path / "source.tar", "w") as tar:
        tar.addfile(member(f"{tmp_path}/absolute"), io.BytesIO())
    for name in ("source.zip", "source.tar"):
        unpack(tmp_path / name, tmp_path / "folder")
    assert {path.name for path in tmp_path.iterdir()} == {"source.zip", "source.tar", "folder"}
