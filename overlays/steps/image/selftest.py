"""Makes `nixgen-selftest` for one image."""

import shlex
from pathlib import Path

from ..lib.step import clean_environment, run, run_step
from ..lib.trees import write_program


def main(
    out: Path,
    source: str,
    base: str,
    toolchain: str | None,
    facts: dict[str, str | None],
    library_checks: list[str],
    run_path: list[str],
) -> None:
    probe = out / "libexec/nixgen-probe"
    if toolchain:
        probe.parent.mkdir(parents=True)
        env = clean_environment([toolchain])
        linking = ["-ldl", *(f"-Wl,-rpath,{folder}" for folder in run_path)]
        run("gcc", "-s", "-std=gnu11", "probe.c", *linking, "-o", probe, env=env, cwd=Path(source))
    known = facts | {"probe": str(probe) if toolchain else None}
    header = "".join(f"{name}={shlex.quote(value or '')}\n" for name, value in known.items())
    functions = {f"check_library_{number}": body for number, body in enumerate(library_checks)}
    header += "".join(f"{name}() {{\n{body}\n}}\n" for name, body in functions.items())
    header += f"library_checks=({' '.join(functions)})\n"
    script = f"#!{base}/bin/bash\nPATH=$PATH:{base}/bin\n{header}\n"
    script += "\n".join(Path(source, part).read_text() for part in ("network.sh", "selftest.sh"))
    write_program(out / "bin/nixgen-selftest", script.encode())


if __name__ == "__main__":
    run_step(main)
