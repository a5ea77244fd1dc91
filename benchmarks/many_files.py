"""Times the daily commands in a git repository with many small files."""

import statistics
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measuring import NIXGEN, Row, isolating_variables, run, scratch_folder
from support.projects import Project

_COUNTS = (5_000, 50_000)
_MAX_SECONDS = 3
_EDIT = "`build` after an edit"
_MANIFEST = 'name = "files"\nimage.builder = "direct"\nimage.files."/app" = "."\n'
# As many patterns as a usual Python project has.
_IGNORED = "".join(f"*.made{n}\nfolder{n}/\n/top{n}/inner\n" for n in range(50))


def many_files() -> Iterator[Row]:
    with scratch_folder() as folder:
        warm = Project(folder / "warm").write(_MANIFEST, {"a.py": ""})
        run([NIXGEN, "lock"], [NIXGEN, "build"], cwd=warm.root, **isolating_variables(folder))
        pins = (warm.root / "nixgen.lock").read_text()
        few, many = (_seconds(folder, count, pins) for count in _COUNTS)
    for work in few:
        is_limited = work != _EDIT
        yield Row(
            f"5,000, then 50,000 files: {work}",
            f"{few[work]:.1f} s, then {many[work]:.1f} s",
            "At most 10 times the time" + f", and under {_MAX_SECONDS} s" * is_limited,
            many[work] <= 10 * few[work] and (many[work] < _MAX_SECONDS or not is_limited),
        )


def _seconds(folder: Path, count: int, pins: str) -> dict[str, float]:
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
        "the first `lock`, which stages them": once("lock"),
        "`lock`, nothing changed": when_idle("lock"),
        "`build`, nothing changed": when_idle("build"),
        "`run true`": when_idle("run", "true"),
    }
    project.write(files={"src/part0/module0.py": "edited"})
    return found | {_EDIT: once("build")}
