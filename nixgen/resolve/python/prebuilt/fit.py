"""What a compiled file was built for, and whether the image has that."""

import re
from collections.abc import Iterator, Mapping, Sequence, Set

from attrs import frozen
from packaging.version import Version

from nixgen.overlays.steps.lib.gpu_targets import serves
from nixgen.stack.archs import Arch
from nixgen.stack.torch import Torch, has_cxx11_abi

DeviceCode = Mapping[str, Set[str]]
"""The GPU targets of each file that has any."""


@frozen(kw_only=True)
class BuiltFor:
    """None stands for what is not known."""

    torch: str | None = None
    """The major and minor version, within which torch keeps its binary interface."""
    cuda: int | None = None
    """The major version."""
    other_backend: str | None = None
    """What stands in CUDA's place."""
    cxx11_abi: bool | None = None

    @classmethod
    def from_label(cls, label: str) -> "BuiltFor":
        """Reads a local version, such as `cu12torch2.8cxx11abitrue` or `pt28cu128`."""
        torch = re.search(r"torch\.?(\d+)\.(\d+)", label) or re.search(
            r"(?:pt|torch)(\d)(\d+)", label
        )
        cuda = re.search(r"cu(?:da)?\.?(1\d)", label)
        abi = re.search(r"cxx11\.?abi\.?(true|false)", label)
        other = re.search(r"rocm|hip|xpu|cpu", label)
        return cls(
            torch=f"{torch[1]}.{torch[2]}" if torch else None,
            cuda=int(cuda[1]) if cuda else None,
            other_backend=other[0] if other else None,
            cxx11_abi=abi[1] == "true" if abi else None,
        )

    def misfits(self, torch: Torch) -> Iterator[str]:
        """Each reads on from "it is built"."""
        if self.torch and self.torch != minor_of(torch.version):
            yield f"for torch {self.torch}, but the image has torch {torch.version}"
        has = f"torch {torch.version} has {f'CUDA {torch.cuda}' if torch.cuda else 'no CUDA'}"
        if self.cuda and self.cuda != (torch.cuda and torch.cuda.major):
            yield f"for CUDA {self.cuda}, but {has}"
        if self.other_backend and torch.cuda:
            yield f"for {self.other_backend} and not for CUDA, but {has}"
        if self.cxx11_abi not in (None, has_cxx11_abi(torch)):
            own, other = ("with", "without") if self.cxx11_abi else ("without", "with")
            yield f"{own} the C++11 ABI, but torch {torch.version} is built {other} it"


def minor_of(version: str) -> str:
    return "{}.{}".format(*Version(version).release, 0)


def missing_archs(code: DeviceCode, asked: Sequence[Arch]) -> Iterator[str]:
    for path, present in code.items():
        if missing := [str(arch) for arch in asked if not _serves_all(present, arch.targets)]:
            yield (
                f"for other GPUs: {path} has code for {', '.join(sorted(present))}, which does not"
                f" serve {', '.join(missing)} in cuda.archs"
            )


def archs_of(code: DeviceCode) -> tuple[str, ...]:
    """The archs for which every file has machine code."""
    present = {target for targets in code.values() for target in targets}
    named = (
        Arch.parse(target + "+PTX" * (target.replace("sm_", "compute_") in present))
        for target in present
        if target.startswith("sm_") and all(_serves_all(own, [target]) for own in code.values())
    )
    return tuple(map(str, sorted(filter(None, named))))


def _serves_all(present: Set[str], wanted: Sequence[str]) -> bool:
    return all(any(serves(target, one) for target in present) for one in wanted)
