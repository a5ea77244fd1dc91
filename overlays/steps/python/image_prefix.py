"""The image's Python prefix without its packages, which later layers add."""

from pathlib import Path

from ..lib.bytecode import site_packages
from ..lib.step import run_step
from ..lib.trees import join, walk
from .launcher import link_interpreter_programs, write_launcher
from .place import IMAGE_PREFIX


def main(
    out: Path,
    interpreter: str,
    loader: str,
    runtime: str,
    library_wheels: list[str],
    libraries: list[str],
) -> None:
    base = Path(interpreter)
    site = site_packages(base)
    link_interpreter_programs(base, out)
    # A later layer's folder would hide a link, so only the standard library's packages are links.
    join([base], out, lambda path: path == out / site or path.parent != out / site.parent)
    write_launcher(
        out,
        base,
        sites=[Path(wheel, site) for wheel in library_wheels],
        site_at=IMAGE_PREFIX / site,
        runtime=runtime,
        libraries=libraries,
        loader=loader,
    )
    # Some links lead to the interpreter's other programs, which this prefix leaves out.
    for link in [path for path in walk(out) if not path.exists()]:
        if (original := base / link.relative_to(out)).exists():
            link.unlink()
            link.symlink_to(original)


if __name__ == "__main__":
    run_step(main)
