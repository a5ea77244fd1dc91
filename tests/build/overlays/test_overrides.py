"""`override` in a user's overlay, and what a build sees of its host."""

import json
import subprocess
from pathlib import Path

import pytest

from support.nixes import NIX_2_8

OVERLAY = """
    final: prev: {
      extensions = prev.extensions // {
        own = (prev.extensions.own.override {
          env = { ADDED = "new"; DROPPED = null; };
          configSettings.added = "new";
        }).override (old: { patches = old.patches or [ ] ++ [ ./second.patch ]; });
      };
    }
"""
# As torch looks for a toolkit that no variable names.
SETUP = """
    import os, pathlib, setuptools, sys
    if "bdist_wheel" in sys.argv:
        found = os.environ.get("CUDA_HOME") or os.environ.get("CUDA_PATH")
        if found is None and os.path.exists("/usr/local/cuda"):
            found = "/usr/local/cuda"
        pathlib.Path("toolkit.py").write_text(f"print({found!r})")
    setuptools.setup(name="own", version="1", py_modules=["toolkit"])
"""


def patch_adding(name):
    return f"--- /dev/null\n+++ b/{name}\n@@ -0,0 +1 @@\n+text\n"


@pytest.fixture(scope="module")
def overridden(module_project):
    manifest = """
        name = "a"
        image.builder = "direct"
        nix.overlays = ["overlay.nix"]
        [python.extensions.own]
        path = "own"
        patches = ["first.patch"]
        env = { KEPT = "old", DROPPED = "old" }
        config-settings = { kept = "old" }
    """
    patches = {f"{name}.patch": patch_adding(name) for name in ("first", "second")}
    module_project.write(manifest, {"overlay.nix": OVERLAY, "own/setup.py": SETUP, **patches})
    module_project.nixgen("lock")
    return module_project


def test_an_override_keeps_what_it_does_not_name(overridden):
    build = json.loads(NIX_2_8.run("eval", "--json", ".#own.build", cwd=overridden.root).stdout)
    assert build["env"] == {"KEPT": "old", "ADDED": "new"}
    assert build["configSettings"] == {"kept": "old", "added": "new"}
    patches = [Path(patch).read_text() for patch in build["source"]["patches"]]
    assert patches == [patch_adding("first"), patch_adding("second")]


def test_a_build_without_a_sandbox_does_not_find_the_hosts_toolkit(overridden):
    script = """
        mount -t tmpfs none /usr/local && mkdir /usr/local/cuda
        exec "$0" build --no-sandbox .#own
    """
    command = ["unshare", "--mount", "sh", "-ec", script, NIX_2_8.program]
    subprocess.run(command, cwd=overridden.root, check=True)
    (module,) = overridden.root.glob("result/lib/*/site-packages/toolkit.py")
    assert module.read_text() == "print(None)"
