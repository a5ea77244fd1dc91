"""How the nvcc wrapper rewrites a command line."""

import pytest

from nixgen.overlays.steps.compile.nvcc import rewritten


def gencode(*pairs):
    return [f"-gencode=arch=compute_{virtual},code={code}" for virtual, code in pairs]


MANY = gencode((75, "sm_75"), (80, "sm_80"), (90, "sm_90"), (90, "compute_90"))


@pytest.mark.parametrize(
    ("given", "wanted", "passed"),
    [
        ([], ["sm_80", "sm_90"], gencode((80, "sm_80"), (90, "sm_90"))),
        (["-ptx"], ["sm_80", "sm_90"], [*gencode((80, "sm_80")), "-ptx"]),
        (["-arch=sm_80", "-t", "4", "--threads=8"], ["sm_90"], ["-arch=sm_80"]),
        (MANY, ["sm_90"], gencode((90, "sm_90"))),
        (MANY, ["sm_86", "compute_86"], gencode((80, "sm_80"), (80, "compute_80"))),
        (MANY, ["sm_90", "sm_100"], MANY),
        (["--generate-code", "arch=compute_90,code=[compute_90,sm_90]"], ["sm_90"], MANY[2:3]),
        (gencode(("90a", "sm_90a")) + MANY, ["sm_90"], gencode(("90a", "sm_90a"), (90, "sm_90"))),
        (gencode((80, "lto_80")), ["sm_90"], gencode((80, "lto_80"))),
    ],
)
def test_nvcc_narrows_a_packages_archs_but_never_adds_to_them(given, wanted, passed):
    assert rewritten(given, wanted) == passed
