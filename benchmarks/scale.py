"""Measures how a build scales with ten times the packages, and ten times the bytes in a layer."""

import random
import zipfile
from pathlib import Path

from benchmarks.measuring import NIXGEN, Cost, Figures, isolating_variables, run, scratch_folder
from support.projects import Project
from support.servers import FileServer

_BLOCK = 1_000_000


def scale() -> Figures:
    with scratch_folder() as folder, FileServer(folder / "served") as server:

        def lock_and_build(name: str, packages: list[str]) -> Cost:
            project = Project(folder / name).write(f"""
                name = "{name}"
                image = {{ builder = "direct", devel = false }}
                python.packages = {packages}
                python.indexes = ["{server.url}/index"]
            """)
            return run(
                [NIXGEN, "lock"], [NIXGEN, "build"], cwd=project.root, **isolating_variables(folder)
            )

        # Warm up, so that neither size pays for building glibc and Python.
        lock_and_build("warm", _small_wheels(server, 1))
        few, many = (lock_and_build(f"n{n}", _small_wheels(server, n)) for n in (30, 300))
        small, large = (lock_and_build(f"gb{n}", _large_wheel(server, n)) for n in (1, 10))
    return {
        "30 packages": few.seconds,
        "300 packages": many.seconds,
        "1 GB": small.seconds,
        "10 GB": large.seconds,
        "memory": large.peak_bytes / 1e6,
    }


def _small_wheels(server: FileServer, count: int) -> list[str]:
    names = [f"generated{count}x{number}" for number in range(count)]
    code = "".join(f"def function{n}(x):\n    return x + {n}\n" for n in range(50))
    for name in names:
        server.add_wheel(name, "1", files={f"{name}/module{n}.py": code for n in range(20)})
    return names


def _large_wheel(server: FileServer, gigabytes: int) -> list[str]:
    """Adds a wheel with one large file. It is mostly zeros, so that its copies fit on the disk."""
    name, noise = f"generated{gigabytes}gb", random.Random(0)
    server.add_wheel(name, "1")
    wheel = next(Path(server.folder, "index", name).glob("*.whl"))
    with (
        zipfile.ZipFile(wheel, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open(f"{name}/weights", "w", force_zip64=True) as file,
    ):
        for _ in range(gigabytes * 10**9 // _BLOCK):
            file.write(noise.randbytes(_BLOCK // 16).ljust(_BLOCK, b"\0"))
    server.add_to_index(name, wheel.name, wheel.read_bytes())
    return [name]
