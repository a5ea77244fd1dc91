"""Which files conda packages may share."""

import pytest

from nixgen.overlays.steps.check.python_clashes import main
from nixgen.overlays.steps.lib.step import BuildError
from support.projects import write_files

MODULE = "lib/python3.12/site-packages/cv2/core.py"


def check(folder, path, *names):
    for name in names:
        listing = {f"share/nixgen/conda/{name}.json": "{}"} if "conda" in name else {}
        write_files(folder / f"hash-{name}", {path: f"{name!r}", **listing})
    main(folder / "out", [str(folder / f"hash-{name}") for name in names], [])


def test_conda_packages_may_share_a_file_outside_site_packages(tmp_path):
    check(tmp_path, "bin/tool", "conda-a", "conda-b")
    assert (tmp_path / "out").exists()


@pytest.mark.parametrize(("path", "other"), [(MODULE, "conda-b"), ("bin/tool", "wheel")])
def test_a_module_or_a_wheels_file_is_still_a_clash(tmp_path, path, other):
    with pytest.raises(BuildError, match=f"conda-a and {other} both have"):
        check(tmp_path, path, "conda-a", other)
