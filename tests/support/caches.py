"""nixgen's cache during a test run. It starts empty, and nothing is downloaded twice."""

import json
import os

from nixgen.host.files import cache_folder, replace_files


def shared_between_workers(tmp_path_factory):
    """A folder for XDG_CACHE_HOME. Nix's own cache stays apart: it warns when it is busy."""
    own = tmp_path_factory.getbasetemp()
    shared = (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "nixgen-cache"
    shared.mkdir(exist_ok=True)
    folder = tmp_path_factory.mktemp("cache")
    (folder / "nixgen").symlink_to(shared)
    return folder


def keep_conda_index():
    """Marks conda-forge's cached index as fresh for a day.

    Some mirrors send no cache headers, and then every solve downloads the whole index again.
    """
    fresh = {"cache_control": "public, max-age=86400"}
    files = cache_folder("conda-index").glob("*.info.json")
    replace_files({f: json.dumps(json.loads(f.read_text()) | fresh).encode() for f in files})
