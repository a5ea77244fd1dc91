"""Wrappers that keep the build machine out of what GCC and nvcc produce."""

from pathlib import Path

from .step import clean_environment, run, run_step
from .trees import join, write_program

# x86-64-v3 is what the image's glibc needs anyway. It is spelled out as GCC 10 lacks the name.
_GCC = """\
#!{bash}
arguments=()
for argument; do
  case $argument in
    -march=native) arguments+=(-march=x86-64 -mcx16 -msahf -mpopcnt -mavx2 -mfma -mf16c \\
                               -mbmi -mbmi2 -mlzcnt -mmovbe -mxsave) ;;
    -mtune=native) arguments+=(-mtune=generic) ;;
    *) arguments+=("$argument") ;;
  esac
done
exec {compiler} "${{arguments[@]}}"
"""

# nvcc puts its process id in symbol and file names. With that fixed, two compiles would share
# temporary files, so each gets a folder named for its command.
_NVCC = """\
#!{bash}
PATH={compilers}/bin:$PATH:{base}/bin
targets=($NIXGEN_GENCODE)
for argument; do
  case $argument in
    -gencode*|--generate-code*|-arch*|--gpu-architecture*|--options-file*|-optf*) targets=() ;;
  esac
done
command=$(printf '%s\\0' "$PWD" "$@" | sha256sum)
scratch=${{TMPDIR:-/tmp}}/nvcc-${{command:0:16}}
mkdir -p "$scratch" || exit
trap 'rm -rf "$scratch"' EXIT
TMPDIR=$scratch LD_PRELOAD={preload} {cuda}/bin/nvcc "${{targets[@]}}" "$@"
"""

_FIXED_PID = "int getpid(void) { return 4242; }\n"


def main(out: Path, base: str, toolchain: str, cuda: str | None) -> None:
    bash = f"{base}/bin/bash"
    for name in ("gcc", "g++", "cc", "c++"):
        script = _GCC.format(bash=bash, compiler=f"{toolchain}/bin/{name}")
        write_program(out / "bin" / name, script.encode())
    if cuda is None:
        return

    # Without libc, as the host's /bin/sh loads it too when there is no sandbox.
    preload = out / "libexec/fixed-pid.so"
    preload.parent.mkdir()
    Path("fixed-pid.c").write_text(_FIXED_PID)
    run(
        *(f"{toolchain}/bin/gcc", "-shared", "-fPIC", "-nostdlib", "-O1", "fixed-pid.c"),
        *("-o", preload),
        env=clean_environment([toolchain]),
    )
    script = _NVCC.format(bash=bash, base=base, compilers=out, preload=preload, cuda=cuda)
    write_program(out / "bin/nvcc", script.encode())
    join([Path(cuda)], out, must_be_real=lambda _: False)


if __name__ == "__main__":
    run_step(main)
