"""Which compiles run together, and how many jobs each gets."""

import math
import os

import pytest

from nixgen.nix.derivations import Derivation
from nixgen.nix.jobs import Limits, limits_here, parallel_options, plan_stages
from nixgen.overlays.steps.lib.machine import EXACT_JOBS

GIB_PER_JOB = {"flash-attn": 5, "apex": 4, "nccl": 2}


def path(name):
    return f"/nix/store/hash-{name}.drv"


def step(name, *inputs, module="steps.image.pack_layer", builder="nixgen-step-python/bin/python3"):
    needed = {path(one): ["out"] for one in inputs}
    return Derivation(path(name), {}, needed, [], "", f"/nix/store/hash-{builder}", ["-m", module])


def compiled(name, *inputs):
    return step(name, *inputs, module="steps.compile.build_wheel")


def from_nixpkgs(name, *inputs):
    return step(name, *inputs, builder="bash-5.2/bin/bash")


def plan(pending, **limits):
    """Each stage's derivations, and its jobs if it says an exact number."""
    return [
        (
            sorted(one.removesuffix(".drv").partition("-")[2] for one in stage.derivations),
            stage.cores and stage.cores - EXACT_JOBS,
        )
        for stage in plan_stages(pending, GIB_PER_JOB, Limits(**limits))
    ]


@pytest.mark.parametrize(
    ("name", "gib", "jobs"),
    [("flash-attn", 32, 6), ("nccl", 32, 16), ("unlisted", 32, 32), ("nccl", 999, 64)],
)
def test_a_compile_gets_the_jobs_that_fit(name, gib, jobs):
    pending = [step("gcc"), compiled(name, "gcc"), step("image", name)]
    assert plan(pending, cores=64, gib=gib) == [(["image"], jobs)]


def test_a_compile_that_does_not_fit_still_gets_one_job():
    assert plan([compiled("flash-attn")], cores=64, gib=4) == [(["flash-attn"], 1)]


THREE = [
    *(compiled("flash-attn"), compiled("nccl"), compiled("plugin", "nccl")),
    *(step("layer"), step("image", "flash-attn", "plugin", "layer")),
]


def test_compiles_take_turns_where_sharing_the_memory_would_cost_them_jobs():
    assert plan(THREE, cores=64, gib=100) == [
        (["flash-attn", "layer"], 20),
        (["nccl"], 50),
        (["image"], 64),
    ]


def test_compiles_run_together_where_each_still_gets_every_core():
    assert plan(THREE, cores=8, gib=64) == [(["image"], 8)]
    assert plan(THREE, cores=8, gib=40) == [(["flash-attn", "layer"], 8), (["image"], 8)]


def test_remote_builders_get_the_compiles_at_once():
    assert plan(THREE, cores=8, gib=16, has_remote_builders=True) == [(["image"], 2)]
    assert plan(THREE, cores=8, gib=math.inf, has_remote_builders=True) == [(["image"], 8)]


def test_a_derivation_from_nixpkgs_never_sees_an_exact_number_of_jobs():
    pending = [from_nixpkgs("tool"), compiled("nccl", "tool"), from_nixpkgs("stream", "nccl")]
    assert plan(pending, cores=8, gib=8) == [(["tool"], None), (["nccl"], 4), (["stream"], None)]


def test_a_stored_projects_own_builders_get_a_plain_number():
    pending = [step("nccl", module="steps.build_library")]
    (stage,) = plan_stages(pending, GIB_PER_JOB, Limits(cores=64, gib=32))
    assert stage.cores == 16


@pytest.fixture
def sixteen_cpus(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16))


@pytest.mark.parametrize(
    ("setting", "arguments", "cores"),
    [
        (0, [], 16),
        (128, [], 16),
        (4, [], 4),
        (4, ["--cores", "0"], 16),
        (0, ["-L", "--cores", "2"], 2),
        (0, ["--option", "cores", "3"], 3),
        (0, ["--cores", "many"], 16),
    ],
)
def test_the_users_cores_are_an_upper_limit(sixteen_cpus, setting, arguments, cores):
    assert limits_here({"cores": setting}, arguments).cores == cores


def test_remote_builders_are_noticed_wherever_they_are_named(tmp_path):
    def has_remote(setting, *arguments):
        return limits_here({"builders": setting}, arguments).has_remote_builders

    machines = tmp_path / "machines"
    assert not has_remote(f"@{machines}")
    machines.write_text("# none yet\n")
    assert not has_remote(f"@{machines}")
    machines.write_text("ssh://big\n")
    assert has_remote(f"@{machines}")
    assert has_remote("", "--builders", "ssh://big")
    assert not has_remote("ssh://big", "--option", "builders", "")
    assert limits_here({"max-jobs": 1}, ["-j", "0"]).gib == math.inf


def test_only_nixs_default_of_one_build_at_a_time_is_replaced(sixteen_cpus):
    options = [parallel_options({"max-jobs": builds}) for builds in (0, 1, 3)]
    assert options == [[], ["--max-jobs", "18"], []]
