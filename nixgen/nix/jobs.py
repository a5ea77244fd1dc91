"""How much Nix may run at once."""

import os
from collections.abc import Sequence

from nixgen.nix import Nix
from nixgen.overlays.steps.compile.workspace import usable_gib


def within_memory(nix: Nix, gib_per_job: Sequence[int]) -> Nix:
    """Lets Nix build in parallel, unless the user has set how.

    Each compile fits its own jobs to the memory, but cannot know of the others beside it.
    """
    settings, cpus = nix.settings(), len(os.sched_getaffinity(0))
    # Nix's own default, and the `auto` that installers write, say nothing of the memory.
    is_auto = settings.get("max-jobs") == cpus and settings.get("cores") in (0, cpus)
    if str(settings.get("max-jobs")) != "1" and not is_auto:
        return nix
    builds, cores = parallelism(gib_per_job, usable_gib(), cpus)
    return nix.with_options("--max-jobs", str(builds), "--cores", str(cores))


def parallelism(gib_per_job: Sequence[int], gib: float, cpus: int) -> tuple[int, int]:
    """The builds at once and the jobs in each, such that the hungriest compiles fit together."""
    hungriest = sorted(gib_per_job, reverse=True)
    builds = cpus
    while builds > 1 and sum(hungriest[:builds]) > gib:
        builds -= 1
    return builds, max(1, min(cpus, int(gib // max(1, sum(hungriest[:builds])))))
