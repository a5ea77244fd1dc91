"""examples/extensions: DeepSpeed, causal-conv1d and a trimmed flash-attn, from PyPI's sdists."""

import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.nixes import NIX_2_8, build_as_ordinary_user, public_folder
from support.projects import REPOSITORY


@pytest.fixture(scope="module")
def example(module_project):
    module_project.copy_example("extensions").build_image()
    return module_project


def instructions(project, module):
    (file,) = Path(project.store_path("deepspeed")).rglob(f"{module}*.so")
    return subprocess.check_output(["objdump", "--disassemble", file], text=True)


def test_locking_keeps_the_committed_lock(example):
    committed = REPOSITORY / "examples/extensions/nixgen.lock"
    assert (example.root / "nixgen.lock").read_bytes() == committed.read_bytes()


def test_they_import_and_ds_report_lists_the_ops(example, podman):
    podman.run(example.image, "python", "-c", "import causal_conv1d, deepspeed, flash_attn")
    report = podman.run(example.image, "ds_report", options=["--env", "DS_ACCELERATOR=cuda"])
    installed = re.findall(r"^(\w+) \.+ \S*\[YES\].*\[OKAY\]", report, re.M)
    assert {"fused_adam", "cpu_adam", "async_io"} <= set(installed)


@pytest.mark.parametrize("module", ["flash_attn_2_cuda", "causal_conv1d_cuda", "fused_adam_op"])
def test_hard_coded_arch_lists_are_narrowed(example, podman, module):
    script = f"cuobjdump --list-elf --list-ptx $(find /nix/python -name '{module}.*.so')"
    listing = podman.shell(example.image, script)
    assert set(re.findall(r"sm_\w+\.\w+$", listing, re.M)) == {"sm_90.cubin"}


@pytest.mark.parametrize("name", ["flash-attn", "causal-conv1d"])
def test_no_wheel_download_is_tried(example, name):
    log = example.nixgen("log", name).stdout
    assert "nvcc" in log
    assert "Guessing wheel URL" not in log


def test_cpu_adam_has_avx2_and_avx512_only_when_asked(example, tmp_path):
    assert "%ymm" in instructions(example, "cpu_adam")
    assert "%zmm" not in instructions(example, "cpu_adam")

    wide = example.copy_to(tmp_path).edit(
        '"fused_adam", "cpu_adam", "async_io"', '"cpu_adam", "avx512"'
    )
    wide.nixgen("lock")
    wide.nix_build(".#deepspeed")
    assert "%zmm" in instructions(wide, "cpu_adam")


def test_deepspeed_has_the_same_bytes_in_two_empty_stores_with_different_job_counts(project):
    project.copy_example("extensions").edit(', "async_io"', "").nixgen("lock")

    def hash_with(jobs):
        with public_folder() as home:
            output = build_as_ordinary_user(project.root, home, "--cores", jobs, target="deepspeed")
            assert len(list(output.rglob("*_adam_op*.so"))) == 2
            return NIX_2_8.run("hash", "path", output).stdout

    with ThreadPoolExecutor() as both:
        one, two = both.map(hash_with, ["1", "2"])
    assert one == two
