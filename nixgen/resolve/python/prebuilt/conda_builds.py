"""conda-forge's builds of a torch extension."""

import re
from collections.abc import Iterable, Iterator

from attrs import frozen
from rattler import RepoDataRecord

from nixgen.lock.model import Source
from nixgen.resolve.conda.solver import Conda, as_locked
from nixgen.resolve.python.prebuilt.fit import BuiltFor, minor_of
from nixgen.stack.cuda import Release
from nixgen.stack.torch import Torch


@frozen(kw_only=True)
class CondaBuild:
    file: Source
    version: str
    number: int
    python: str
    torch: str
    cuda: Release | None

    @property
    def built_for(self) -> BuiltFor:
        return BuiltFor(
            torch=self.torch,
            cuda=self.cuda.major if self.cuda else None,
            other_backend=None if self.cuda else "cpu",
            # conda-forge's torch has always had it.
            cxx11_abi=True,
        )

    def __str__(self) -> str:
        cuda = f"CUDA {self.cuda.major}" if self.cuda else "no CUDA"
        return f"{self.version} for torch {self.torch}, {cuda} and Python {self.python}"


def conda_builds(conda: Conda, name: str, seconds: float | None = None) -> list[CondaBuild]:
    """The newest version first."""
    records = conda.records_named(name, seconds)
    return list(_builds(sorted(records, key=lambda record: record.version, reverse=True)))


def fitting(
    builds: Iterable[CondaBuild], version: str, torch: Torch, python: str
) -> list[CondaBuild]:
    """Best first: one for a newer toolkit than torch's may call what torch's libraries lack."""

    def rank(build: CondaBuild) -> tuple[bool, int, str]:
        is_newer = bool(build.cuda and torch.cuda and build.cuda > torch.cuda)
        return is_newer, -build.number, build.file.url

    same = (one for one in builds if (one.version, one.python) == (version, minor_of(python)))
    return sorted((one for one in same if not any(one.built_for.misfits(torch))), key=rank)


def _builds(records: Iterable[RepoDataRecord]) -> Iterator[CondaBuild]:
    for record in records:
        depends = "\n".join(record.depends)
        # Only what is compiled against torch is held to one minor version of it.
        torch = re.search(r"(?m)^(?:libtorch|pytorch) >=(\d+\.\d+)[\d.]*,<", depends)
        python = re.search(r"(?m)^python_abi (\d+\.\d+)\.\* \*_cp\d+$", depends)
        cuda = re.search(r"(?m)^(?:cuda-version|cudatoolkit) >=(\d+\.\d+)", depends)
        if torch and python and record.sha256 and record.file_name.endswith(".conda"):
            locked = as_locked(record)
            yield CondaBuild(
                file=Source(url=locked.url, sha256=locked.sha256, size=locked.size),
                version=locked.version,
                number=record.build_number,
                python=python[1],
                torch=torch[1],
                cuda=Release.parse(cuda[1]) if cuda else None,
            )
