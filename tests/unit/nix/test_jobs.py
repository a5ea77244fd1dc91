"""How many compiles run at once."""

import pytest

from nixgen.nix.jobs import parallelism


@pytest.mark.parametrize(
    ("gib_per_job", "gib", "cpus", "expected"),
    [
        ([], 8, 4, (4, 4)),
        ([5], 32, 64, (64, 6)),
        ([5, 4, 4], 32, 64, (64, 2)),
        ([5, 4, 4], 10, 64, (2, 1)),
        ([5], 4, 64, (1, 1)),
    ],
)
def test_compiles_that_run_together_fit_the_memory(gib_per_job, gib, cpus, expected):
    assert parallelism(gib_per_job, gib, cpus) == expected
