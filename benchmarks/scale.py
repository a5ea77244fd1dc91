"""Measures how a build scales with ten times the packages, and ten times the bytes in a layer."""

import random
import zipfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measuring import NIXGEN, Cost, Row, isolating_variables, run, scratch_folder
from support.projects import Project
from support.servers import FileServer

_MAX_BYTES = 500_000_000
_BLOCK = 1_000_000


def scale() -> Iterator[Row]:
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
        baseline = lock_and_build("least", _small_wheels(server, 2))
        few, many = (lock_and_build(f"n{n}", _small_wheels(server, n)) for n in (30, 300))
        yield _row("30, then 300 packages", baseline, few, many)
        small, large = (lock_and_build(f"gb{n}", _large_wheel(server, n)) for n in (1, 10))
        yield _row("A layer of 1 GB, then 10 GB", baseline, small, large)


def _row(work: str, baseline: Cost, small: Cost, large: Cost) -> Row:
    """Subtracts the fixed cost of a build, which would hide worse than linear growth."""
    first, second = (cost.seconds - baseline.seconds for cost in (small, large))
    return Row(
        work,
        f"{first:.1f} s, then {second:.1f} s and {large.peak_bytes / 1e6:.0f} MB",
        "At most 10 times the time, and under 500 MB",
        second <= 10 * first and large.peak_bytes < _MAX_BYTES,
    )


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
