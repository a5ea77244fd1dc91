"""Keeps a build's Python from seeing the host's GPU toolkits where there is no sandbox.

torch, and the many setup scripts that copy it, take /usr/local/cuda if no variable names a toolkit.
No value of CUDA_HOME means "none" to them: they test for None, which only a missing folder gives.
"""

from pathlib import Path

# It runs at each start of the image's Python, which may be as old as 3.6.
_MODULE = """\
import os.path


def _hiding_toolkits(test):
    def answer(path, *arguments, **options):
        is_toolkit = str(path).startswith(("/usr/local/cuda", "/opt/cuda", "/opt/rocm"))
        return not is_toolkit and test(path, *arguments, **options)

    return answer


for _name in ("exists", "isdir", "isfile"):
    setattr(os.path, _name, _hiding_toolkits(getattr(os.path, _name)))
"""


def hide_host_toolkits(site: Path) -> None:
    (site / "_nixgen_host_toolkits.py").write_text(_MODULE)
    (site / "_nixgen_host_toolkits.pth").write_text("import _nixgen_host_toolkits\n")
