"""GCC under its usual names, linking against the store's run-time libraries."""

from pathlib import Path
from typing import Any

from ..lib.step import BuildError, clean_environment, run, run_step
from .conda_prefix import Prefix

_TARGET = "x86_64-conda-linux-gnu-"
_HOST_LOADER = "/lib64/ld-linux-x86-64.so.2"


def main(out: Path, prefix: dict[str, Any], runtime: str) -> None:
    compiler = Prefix(**prefix)
    compiler.install(out)
    for program in sorted(out.glob(f"bin/{_TARGET}*")):
        usual = program.with_name(program.name.removeprefix(_TARGET))
        if not usual.exists():
            usual.symlink_to(program.name)

    # As shipped, the specs would make every linked file depend on the whole toolchain.
    (specs,) = out.glob("lib/gcc/*/*/specs")
    text = specs.read_text()
    for old, new in {
        f"-rpath {out}/lib": f"-rpath {runtime}/lib:{compiler.glibc}/lib --disable-new-dtags",
        _HOST_LOADER: f"{compiler.glibc}/lib/ld-linux-x86-64.so.2",
    }.items():
        if old not in text:
            raise BuildError(f"{specs} has no `{old}`; nixgen does not know this build of GCC")
        text = text.replace(old, new)
    specs.write_text(text)

    Path("empty.c").write_text("int main(void) { return 0; }\n")
    run(out / "bin/gcc", "empty.c", "-o", "empty", env=clean_environment([out]))
    run("./empty")


if __name__ == "__main__":
    run_step(main)
