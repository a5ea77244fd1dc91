"""The check of the files that a compile installed."""

import sys
from pathlib import Path

import pytest
from elftools.elf.enums import ENUM_E_MACHINE

from nixgen.overlays.steps.check import compiled_files
from nixgen.overlays.steps.lib.step import BuildError
from nixgen.stack.platforms import HOST_PLATFORM
from support.projects import write_files

POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'a' * 64}\nsize 9\n"


def program_for(machine):
    program = Path(sys.executable).read_bytes()
    return program[:18] + ENUM_E_MACHINE[machine].to_bytes(2, "little") + program[20:]


NATIVE, FOREIGN = program_for(HOST_PLATFORM.elf_machine), program_for("EM_RISCV")


@pytest.fixture
def passes(tmp_path):
    def check(files, is_from_archive=False):
        (tmp_path / "package").mkdir()
        write_files(tmp_path / "package", files)
        platform = (HOST_PLATFORM.elf_machine, "this CPU")
        out = tmp_path / "out"
        compiled_files.main(out, "a", str(tmp_path / "package"), is_from_archive, *platform)
        return out.exists()

    return check


@pytest.mark.parametrize(
    ("files", "problem"),
    [
        (
            {"bin/tool": NATIVE, "lib/liba.so": FOREIGN},
            r"lib/liba.so is for another CPU \(EM_RISCV\), and the image is for this CPU",
        ),
        ({}, "installed nothing"),
        ({"weights.bin": POINTER}, "Git LFS pointers in place of these files: weights.bin"),
    ],
)
def test_unusable_files_are_refused(passes, files, problem):
    with pytest.raises(BuildError, match=problem):
        passes(files)


def test_gpu_code_data_and_a_choice_of_prebuilt_files_pass(passes):
    assert passes(
        {
            "a/kernel.cubin": program_for("EM_CUDA"),
            "a/tests/sample.so": FOREIGN,
            "a/damaged.so": NATIVE[:30],
            "a/attach_native.so": NATIVE,
            "a/attach_riscv.so": FOREIGN,
        }
    )


def test_a_release_may_have_lfs_pointers(passes):
    assert passes({"weights.bin": POINTER}, is_from_archive=True)
