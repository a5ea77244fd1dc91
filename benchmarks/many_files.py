"""Times the daily commands in a git repository with many small files."""

import statistics
from pathlib import Path

from benchmarks.measuring import NIXGEN, Figures, isolating_variables, run, scratch_folder
from support.projects import Project

_COUNTS = (5_000, 50_000)
_MANIFEST = 'name = "files"\nimage.builder = "direct"\nimage.files."/app" = "."\n'
# As many patterns as a usual Python project has.
_IGNORED = "".join(f"*.made{n}\nfolder{n}/\n/top{n}/inner\n" for n in range(50))


def many_files() -> Figures:
    with scratch_folder() as folder:
        warm = Project(folder / "warm").write(_MANIFEST, {"a.py": ""})
        run([NIXGEN, "lock"], [NIXGEN, "build"], cwd=warm.root, **isolating_variables(folder))
        pins = (warm.root / "nixgen.lock").read_text()
        by_count = {count: _seconds(folder, count, pins) for count in _COUNTS}
    return {f"{work} {n}": value for n in _COUNTS for work, value in by_count[n].items()}


def _seconds(folder: Path, count: int, pins: str) -> Figures:
    files = {f"src/part{n // 100}/module{n}.py": f"value = {n}\n" * 10 for n in range(count)}
    files |= {".gitignore": _IGNORED, "nixgen.lock": pins}
    project = Project(folder / str(count)).write(_MANIFEST, files)
    project.git("init")

    def once(*arguments: str) -> float:
        return run([NIXGEN, *arguments], cwd=project.root, **isolating_variables(folder)).seconds

    def when_idle(*arguments: str) -> float:
        once(*arguments)
        return statistics.median(once(*arguments) for _ in range(5))

    found = {
        "first": once("lock"),
        "lock": when_idle("lock"),
        "build": when_idle("build"),
        "run": when_idle("run", "true"),
    }
    project.write(files={"src/part0/module0.py": "edited"})
    return found | {"edit": once("build")}
