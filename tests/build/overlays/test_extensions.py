"""Extensions from a path: how they are built, and the checks on what was built."""

import re
import time
from pathlib import Path

from support.extensions import NVCC_CALL, failed_build, output_when_built_from


def test_a_hard_coded_arch_fails_the_image_naming_the_file(saxpy):
    report = failed_build(saxpy.edit(NVCC_CALL, f'{NVCC_CALL}"-arch=sm_80", ', "saxpy/setup.py"))
    assert "saxpy/_kernel.cpython-312-x86_64-linux-gnu.so has code for compute_80, sm_80" in report
    assert "none for sm_90" in report


def test_kernels_dropped_in_silence_fail_the_image(saxpy):
    saxpy.edit('[Extension("saxpy._kernel", ["kernel.cu"])]', "[]", "saxpy/setup.py")
    assert "has CUDA kernels, but no built file has any" in failed_build(saxpy)


def test_a_module_that_does_not_import_fails_the_image_without_a_recompile(
    locked_quickstart, saxpy
):
    saxpy.edit('path = "saxpy"', 'path = "saxpy"\nimports = ["saxpy._missing"]')
    assert "`import saxpy._missing` fails: ModuleNotFoundError" in failed_build(saxpy)
    assert saxpy.store_path("saxpy") == locked_quickstart.store_path("saxpy")


def test_a_file_for_another_cpu_fails_the_image(project):
    # Byte 18 of an ELF file names its machine, and 0xf3 is RISC-V.
    script = """
        mkdir $out/lib; gcc -shared -xc /dev/null -o $out/lib/liba.so
        printf '\\xf3' | dd of=$out/lib/liba.so bs=1 seek=18 conv=notrunc
    """
    table = f"[native.a]\npath = 'a'\nscript = '''{script}'''"
    project.write(f'name = "a"\nimage.builder = "direct"\n{table}', {"a/file": ""})
    assert "lib/liba.so is for another CPU (EM_RISCV)" in failed_build(project)


def test_a_missing_backend_is_explained_for_a_command_on_the_host(project):
    pyproject = """
        build-system = { requires = [], build-backend = "absent" }
        project = { name = "a", version = "1" }
    """
    table = '[python.extensions.a]\npath = "a"\ndependencies = []'
    project.write(f'name = "a"\n{table}', {"a/pyproject.toml": pyproject}).nixgen("lock")
    report = project.nixgen("run", "true", status=1).stderr
    assert "a did not build" in report and "Add it to `build-requires`" in report


def test_kernels_need_archs(saxpy):
    report = saxpy.edit('archs = ["8.0", "9.0"]', "").nixgen("lock", status=2).stderr
    assert "nixgen.toml:10: python.extensions.saxpy: saxpy has CUDA kernels" in report


def test_the_table_must_have_the_packages_name(saxpy):
    report = saxpy.edit("extensions.saxpy", "extensions.other").nixgen("lock", status=2).stderr
    assert "this source is the package saxpy" in report


def test_editing_the_source_needs_no_lock_but_a_new_requirement_does(locked_quickstart, saxpy):
    saxpy.edit("-O3", "-O2", "saxpy/setup.py").edit('"1.0"', '"1.1"', "saxpy/pyproject.toml")
    saxpy.nixgen("lock", "--check")
    assert saxpy.store_path("saxpy") != locked_quickstart.store_path("saxpy")

    saxpy.edit("[project]", '[project]\ndependencies = ["six"]', "saxpy/pyproject.toml")
    assert "Run `nixgen lock`" in saxpy.nix_build(check=False).stderr
    assert "Added six" in saxpy.nixgen("lock").stdout


def test_a_setup_py_that_imports_torch_locks_without_torch_and_builds_against_the_images(project):
    project.copy_example("pytorch").edit("torch==2.11.0", "torch==2.8.0").nixgen("lock")
    extension = project.lock["python"]["packages"]["fused-swiglu"]
    assert extension["depends"] == ["torch"]
    assert "torch==2.8.0" in extension["build-requires"]
    assert project.lock["cuda"] == "12.8"


def test_a_setup_py_that_fails_is_shown_with_the_way_out(project):
    project.write(
        'name = "a"\n[python.extensions.bad]\npath = "bad"', {"bad/setup.py": "import absent"}
    )
    report = project.nixgen("lock", status=2).stderr
    assert "No module named 'absent'" in report
    assert "`build-requires`" in report


def test_a_failed_compile_shows_its_first_error_and_the_way_to_the_tree(saxpy):
    saxpy.edit("if (index < count)", "if (indx < count)", "saxpy/kernel.cu").nixgen("lock")
    assert "Would compile saxpy 1.0 for 8.0, 9.0" in saxpy.nixgen("build", "--dry-run").stdout
    report = saxpy.nixgen("build", status=1).stderr
    assert re.search(
        r'first error:\n.*kernel.cu\(7\): error: identifier "indx" is undefined', report
    )
    assert "nixgen shell --build saxpy" in report
    assert "`nixgen log saxpy` explains why" in report
    log = saxpy.nixgen("log", "saxpy").stdout
    assert "running build_ext" in log and "Its first error" in log

    shell = ("shell", "--build", "saxpy", "--")
    assert '"indx" is undefined' in saxpy.nixgen(*shell, "nixgen-build", status=1).stderr
    saxpy.nixgen(*shell, "sed", "-i", "s/indx/index/", "kernel.cu")
    assert saxpy.nixgen(*shell, "nixgen-build").stdout.strip().endswith(".whl")
    assert "indx" in (saxpy.root / "saxpy/kernel.cu").read_text()


def test_a_dry_run_builds_nothing_and_knows_when_there_is_nothing_to_do(locked_quickstart, saxpy):
    locked_quickstart.build_image()
    assert saxpy.nixgen("build", "--dry-run").stdout == "Nothing to do\n"
    saxpy.edit("256", f"256 /* {time.time()} */", "saxpy/kernel.cu")
    assert "Would compile saxpy" in saxpy.nixgen("build", "--dry-run").stdout
    assert not Path(saxpy.store_path("saxpy")).exists()
    assert "nixgen build saxpy" in saxpy.nixgen("log", "saxpy", status=1).stderr


def test_a_short_commit_builds(project, server):
    assert output_when_built_from(project, server, "short commit") == "built"


def test_a_wrong_pyproject_is_named_with_its_line(saxpy):
    report = saxpy.edit('"1.0"', "1.0", "saxpy/pyproject.toml").nixgen("lock", status=2).stderr
    assert "saxpy/pyproject.toml:7: project.version: this must be text" in report


def test_an_untracked_kernel_file_changes_nothing(project):
    files = {"pyproject.toml": '[project]\nname = "pure"\nversion = "1"', "pure.py": ""}
    project.write('name = "a"\n[python.extensions.pure]\npath = "."', files).git("init")
    project.nixgen("lock")
    project.write(files={"scratch.cu": ""}).nixgen("lock", "--check")
