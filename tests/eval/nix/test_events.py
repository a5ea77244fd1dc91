"""What nixgen learns from a real Nix while that is still running."""

import hashlib
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from nixgen.nix import find_nix
from nixgen.nix.build import Run
from nixgen.nix.derivations import read_derivation
from nixgen.nix.progress import Progress
from support.nixes import RELEASES
from support.servers import FileServer


@pytest.mark.parametrize("sandbox", ["true", "false"])
@pytest.mark.parametrize("release", RELEASES)
def test_a_download_counts_as_finished_while_another_waits(release, sandbox, tmp_path, monkeypatch):
    monkeypatch.setenv("NIXGEN_NIX", str(RELEASES[release].program))
    nix = find_nix(str(tmp_path / "store")).with_options("--option", "sandbox", sandbox)
    with FileServer(tmp_path / "served") as server, ThreadPoolExecutor() as pool:

        def download(name):
            (server.folder / name).mkdir(parents=True)
            (server.folder / name / "file").write_text(name)
            expression = f"""(derivation {{
                name = "{name}"; system = "builtin"; builder = "builtin:fetchurl";
                url = "{server.url}/{name}/file";
                outputHashAlgo = "sha256"; outputHashMode = "flat";
                outputHash = "{hashlib.sha256(name.encode()).hexdigest()}";
            }}).drvPath"""
            return read_derivation(nix, nix.must("eval", "--raw", "--expr", expression))

        quick, slow = download("quick"), download("slow")
        released = server.held["/slow/"] = threading.Event()
        progress = Progress([quick, slow])
        run = Run(nix, ["--max-jobs", "2", "--no-link"], progress)
        building = pool.submit(run.nix_build, run.all_outputs([quick.path, slow.path]))
        with progress.changed:
            progress.changed.wait_for(lambda: progress.finished, timeout=60)
            early = set(progress.finished)
        released.set()
        building.result()
    assert (early, progress.finished) == ({quick.path}, {quick.path, slow.path})
