"""GCC under its usual names, linking against the store's run-time libraries."""

from pathlib import Path
from typing import Any

from ..lib.step import BuildError, clean_environment, run, run_step
from .conda_prefix import Prefix


def main(
    out: Path, prefix: dict[str, Any], runtime: str, conda_triplet: str, standard_loader: str
) -> None:
    compiler = Prefix.from_nix(prefix)
    compiler.install(out)
    for program in sorted(out.glob(f"bin/{conda_triplet}-*")):
        usual = program.with_name(program.name.removeprefix(f"{conda_triplet}-"))
        if not usual.exists():
            usual.symlink_to(program.name)

    # As shipped, the specs would make every linked file depend on the whole toolchain.
    (specs,) = out.glob("lib/gcc/*/*/specs")
    text, glibc = specs.read_text(), Path(compiler.loader).parent
    for old, new in {
        f"-rpath {out}/lib": f"-rpath {runtime}/lib:{glibc} --disable-new-dtags",
        standard_loader: compiler.loader,
    }.items():
        if old not in text:
            raise BuildError(f"{specs} has no `{old}`")
        text = text.replace(old, new)
    specs.write_text(text)

    Path("empty.c").write_text("int main(void) { return 0; }\n")
    run(out / "bin/gcc", "empty.c", "-o", "empty", env=clean_environment([out]))
    run("./empty")


if __name__ == "__main__":
    run_step(main)
