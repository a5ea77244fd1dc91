"""Wrappers that keep the build machine out of what GCC and nvcc produce."""

import sys
from pathlib import Path

from ..lib.step import clean_environment, run, run_step
from ..lib.trees import join, write_program
from .nvcc import __file__ as nvcc_module

# -march=native becomes the platform's baseline, which the image's glibc needs anyway.
_GCC = """\
#!{bash}
arguments=(${{NIXGEN_SPECS:+"-specs=$NIXGEN_SPECS"}})
for argument; do
  case $argument in
    -march=native) arguments+=(${{NIXGEN_NATIVE_FLAGS:-{baseline}}}) ;;
    -mtune=native) arguments+=(-mtune=generic) ;;
    *) arguments+=("$argument") ;;
  esac
done
exec {compiler} "${{arguments[@]}}"
"""

_NVCC = """\
#!{bash}
exec {python} -IB -c 'import runpy, sys; sys.path.append("{steps}"); \
runpy.run_module("steps.compile.nvcc", run_name="__main__")' \
{cuda}/bin/nvcc {preload} {compilers} "$@"
"""

# Build scripts record the output of these programs.
_FIXED_ANSWERS = {
    "date": 'exec {base}/bin/date --date="@$SOURCE_DATE_EPOCH" "$@"',
    "hostname": "echo localhost",
    "whoami": "echo nixgen",
    "uname": """case $* in
  -n) echo localhost ;;
  -r) echo 4.18.0 ;;
  -v) echo '#1' ;;
  -sr | -rs) echo Linux 4.18.0 ;;
  -a) echo 'Linux localhost 4.18.0 #1 {machine} GNU/Linux' ;;
  *) exec {base}/bin/uname "$@" ;;
esac""",
}

# nvcc puts its process id in symbol names, and for a file with no ordinary external symbol the
# file's time too. This links to no particular libc, as the host's /bin/sh may load it too.
_PRELOAD = """\
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

int getpid(void) { return 4242; }

int __xstat(int version, const char *path, struct stat *facts) {
  if (syscall(SYS_newfstatat, AT_FDCWD, path, facts, 0) < 0) return -1;
  facts->st_mtim = (struct timespec){1, 0};
  return 0;
}
__asm__(".globl __xstat64; .set __xstat64, __xstat");
"""


def main(
    out: Path, base: str, toolchain: str, cuda: str | None, machine: str, baseline_gcc_flags: str
) -> None:
    bash = f"{base}/bin/bash"
    for name in ("gcc", "g++", "cc", "c++"):
        compiler = f"{toolchain}/bin/{name}"
        script = _GCC.format(bash=bash, baseline=baseline_gcc_flags, compiler=compiler)
        write_program(out / "bin" / name, script.encode())
    for name, answer in _FIXED_ANSWERS.items():
        script = f"#!{bash}\n{answer.format(base=base, machine=machine)}\n"
        write_program(out / "bin" / name, script.encode())
    if cuda is None:
        return

    preload = out / "libexec/constant-process.so"
    preload.parent.mkdir()
    Path("preload.c").write_text(_PRELOAD)
    run(
        *(f"{toolchain}/bin/gcc", "-shared", "-fPIC", "-nostdlib", "preload.c", "-o", preload),
        env=clean_environment([toolchain]),
    )
    script = _NVCC.format(
        bash=bash,
        python=sys.executable,
        steps=Path(nvcc_module).parents[2],
        cuda=cuda,
        preload=preload,
        compilers=out / "bin",
    )
    write_program(out / "bin/nvcc", script.encode())
    join([Path(cuda)], out, must_be_real=lambda _: False)


if __name__ == "__main__":
    run_step(main)
