"""Times a first lock, and compares it with uv and rattler resolving the same packages."""

import statistics
import sys

from uv import find_uv_bin

from benchmarks.measuring import NIXGEN, Figures, isolating_variables, run, scratch_folder
from nixgen.lock.file import read_lock
from support.projects import Project

_DAY = "2026-12-01"
_PACKAGES = ["torch==2.11.0", "transformers", "datasets", "accelerate", "ipykernel", "matplotlib"]
_PACKAGES += [
    "scikit-learn",
    "wandb",
    "tensorboard",
    "pytest",
    "fastapi",
    "boto3",
    "jupyter-server",
]

# uv would otherwise fetch a Python 3.12 from outside the registries, or wait for one in vain.
_UV_OPTIONS = ["--no-python-downloads", "--python-version=3.12", f"--exclude-newer={_DAY}"]
_UV_OPTIONS += ["--system-certs", "--output-file=pylock.toml"]

_SOLVE = """
import asyncio, os, sys, rattler
gateway = rattler.Gateway(os.environ["XDG_CACHE_HOME"] + "/rattler")
virtual = rattler.VirtualPackage.detect()
asyncio.run(rattler.solve(["conda-forge"], sys.argv[1:], gateway, virtual_packages=virtual))
os._exit(0)  # As nixgen does: rattler's threads can crash an interpreter that shuts down.
"""


def cold_lock() -> Figures:
    ours, theirs = [], []
    for _ in range(5):
        with scratch_folder() as folder:
            project = Project(folder / "project").write(f"""
                name = "cold"
                exclude-newer = "{_DAY}"
                cuda.archs = ["9.0"]
                python.packages = {_PACKAGES}
                image.builder = "direct"
            """)
            ours.append(
                run([NIXGEN, "lock"], cwd=project.root, **isolating_variables(folder)).seconds
            )
            lock = read_lock(project.root)
            assert lock is not None and lock.python is not None

            (folder / "requirements.in").write_text("\n".join(_PACKAGES))
            specs = sorted({package.name for package in lock.conda})
            resolvers = run(
                [find_uv_bin(), "pip", "compile", *_UV_OPTIONS, "requirements.in"],
                [sys.executable, "-c", _SOLVE, "python=3.12", f"cuda-version={lock.cuda}", *specs],
                cwd=folder,
                XDG_CACHE_HOME=folder / "another cache",
            )
            theirs.append(resolvers.seconds)
    return {"nixgen": statistics.median(ours), "resolvers": statistics.median(theirs)}
