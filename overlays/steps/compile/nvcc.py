"""The nvcc that builds see. It compiles for the chosen archs, to the same bytes every time."""

import hashlib
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from ..lib.gpu_targets import serves

_GENCODE = re.compile(r"(?:-gencode|--generate-code)=arch=(compute_\w+),code=(.+)")
_TAKES_A_VALUE = ("-gencode", "--generate-code", "-t", "--threads")
_FOR_ONE_ARCH = {"-ptx", "--ptx", "-cubin", "--cubin", "-cuda", "--cuda", "-E", "--preprocess"}


def rewritten(arguments: list[str], wanted: list[str]) -> list[str]:
    """The arguments for the real nvcc. `wanted` has targets such as `sm_90` and `compute_90`."""
    words = iter(arguments)
    joined = [f"{w}={next(words, '')}" if w in _TAKES_A_VALUE else w for w in words]
    # One job is one process, so that the number of jobs decides how much memory a build takes.
    others = [w for w in joined if not re.fullmatch(r"(-t=?|--threads=)\d+", w)]
    offered = [
        (found[1], code)
        for word in others
        if (found := _GENCODE.fullmatch(word))
        for code in re.findall(r"\w+", found[2])
    ]
    if offered:
        chosen = _narrowed(offered, wanted)
    elif any(re.match("-arch|--gpu-architecture", word) for word in others):
        return others
    else:
        chosen = [(f"compute_{target.partition('_')[2]}", target) for target in wanted]
        chosen = chosen[:1] if _FOR_ONE_ARCH & {*others} else chosen
    flags = [f"-gencode=arch={virtual},code={code}" for virtual, code in dict.fromkeys(chosen)]
    return flags + [word for word in others if not _GENCODE.fullmatch(word)]


def _narrowed(offered: list[tuple[str, str]], wanted: list[str]) -> list[tuple[str, str]]:
    """Keeps only those archs of a package that the wanted GPUs need.

    It never adds an arch, as a package may have its reasons; the check names what is missing.
    """
    if not all(re.fullmatch(r"(sm|compute)_\d+[af]?", code) for _, code in offered):
        return offered
    chosen = []
    for target in wanted:
        kind, _, number = target.partition("_")
        fitting = [pair for pair in offered if serves(pair[1], f"sm_{number}")]
        newest = max((_digits(code) for _, code in fitting), default=0)
        for virtual, code in fitting:
            if _digits(code) == newest:
                chosen.append((virtual, code if kind == "sm" else virtual))
    serves_all = all(any(serves(code, target) for _, code in chosen) for target in wanted)
    return chosen if serves_all else offered


def _digits(target: str) -> int:
    return int(re.sub(r"\D", "", target))


def main(nvcc: str, preload: str, compilers: str, *arguments: str) -> int:
    command = [nvcc, *rewritten(list(arguments), os.environ.get("NIXGEN_TARGETS", "").split())]
    # Temporary files are named after the process id, which the preloaded library makes constant.
    identity = hashlib.sha256(os.fsencode("\0".join([str(Path.cwd()), *command]))).hexdigest()[:16]
    scratch = Path(os.environ.get("TMPDIR", "/tmp"), f"nvcc-{identity}")
    scratch.mkdir(parents=True, exist_ok=True)
    env = os.environ | {
        "TMPDIR": str(scratch),
        "LD_PRELOAD": preload,
        "PATH": f"{compilers}:{os.environ.get('PATH', '')}",
    }
    try:
        return subprocess.run(command, env=env).returncode
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
