"""flash-attn 1 and 2."""

import re
from collections.abc import Sequence

from attrs import evolve

from nixgen.recipes.base import Build, Recipe, Subject, for_archs
from nixgen.stack.archs import Arch


class FlashAttention(Recipe):
    name = "flash-attn"
    needs_toolkit = True
    upstream = "https://github.com/Dao-AILab/flash-attention"
    prebuilt_imports = ("flash_attn",)

    def cpu_minutes(self, archs: int) -> float:
        # Upstream reports 3 to 5 minutes on 64 cores.
        return 250 * archs

    def build_requires(self, declared: Sequence[str], features: Sequence[str]) -> list[str]:
        return [*declared, "torch", "packaging", "psutil", "wheel"]

    def plan(self, subject: Subject) -> Build:
        script = subject.read("setup.py")
        code = re.sub(r"(?m)^\s*#.*", "", script)
        numbers = re.findall(r"code=sm_(\d+)", code)
        known = sorted({arch for number in numbers if (arch := Arch.parse(number))})

        def serving(arch: Arch) -> list[Arch]:
            return [own for own in known if own.major == arch.major and own.minor <= arch.minor]

        which = f"archs {', '.join(map(str, known))} and later GPUs of those generations"
        build = for_archs(super().plan(subject), subject, lambda arch: bool(serving(arch)), which)
        # It ignores a value that is not one of its own, such as 86.
        own = sorted({match for arch in subject.archs for match in serving(arch)[-1:]})
        return evolve(
            build,
            env=build.env | {"FLASH_ATTN_CUDA_ARCHS": ";".join(arch.number for arch in own)},
            # Older releases start git even where there is no repository.
            build_packages=() if '".git"' in code else ("git",),
            gib_per_job=5,
            imports=("flash_attn", *sorted({*re.findall(r'name="(flash_attn\w*_cuda)"', code)})),
        )
