"""Extensions from a path: how they are built, and the checks on what was built."""

import json
import re
import time
from pathlib import Path

import pytest

NVCC_CALL = 'flags = ["-shared", '


@pytest.fixture(scope="module")
def original(module_project):
    module_project.copy_example("quickstart").nixgen("lock")
    return module_project


@pytest.fixture
def saxpy(original, project):
    return original.copy_to(project.root)


def failed_build(project):
    project.nixgen("lock")
    result = project.nix_build(check=False)
    assert result.returncode == 1
    return result.stderr


def test_a_hard_coded_arch_fails_the_image_naming_the_file(saxpy):
    report = failed_build(saxpy.edit(NVCC_CALL, f'{NVCC_CALL}"-arch=sm_80", ', "saxpy/setup.py"))
    assert "saxpy/_kernel.cpython-312-x86_64-linux-gnu.so has code for compute_80, sm_80" in report
    assert "none for sm_90" in report


def test_kernels_dropped_in_silence_fail_the_image(saxpy):
    saxpy.edit('[Extension("saxpy._kernel", ["kernel.cu"])]', "[]", "saxpy/setup.py")
    assert "has CUDA kernels, but no built file has any" in failed_build(saxpy)


def test_a_module_that_does_not_import_fails_the_image_without_a_recompile(original, saxpy):
    saxpy.edit('path = "saxpy"', 'path = "saxpy"\nimports = ["saxpy._missing"]')
    assert "`import saxpy._missing` fails: ModuleNotFoundError" in failed_build(saxpy)
    assert saxpy.store_path("saxpy") == original.store_path("saxpy")


@pytest.mark.heavy
def test_a_library_for_the_build_only_is_missed_and_depends_mends_it(saxpy):
    saxpy.edit(NVCC_CALL, f'{NVCC_CALL}"-Xlinker=--no-as-needed", "-laio", ', "saxpy/setup.py")
    saxpy.edit('path = "saxpy"', 'path = "saxpy"\nbuild-packages = ["libaio"]')
    assert "needs libaio.so.1, which the image lacks" in failed_build(saxpy)

    saxpy.edit("build-packages", "depends").build_image()
    maps = saxpy.run_in_env("python", "-c", "import saxpy; print(open('/proc/self/maps').read())")
    assert "-depends-saxpy/lib/libaio.so" in maps


def test_kernels_need_archs(saxpy):
    report = saxpy.edit('archs = ["8.0", "9.0"]', "").nixgen("lock", status=2).stderr
    assert "nixgen.toml:10: python.extensions.saxpy: saxpy has CUDA kernels" in report


def test_the_table_must_have_the_packages_name(saxpy):
    report = saxpy.edit("extensions.saxpy", "extensions.other").nixgen("lock", status=2).stderr
    assert "this source is the package saxpy" in report


def test_editing_the_source_needs_no_lock_but_a_new_requirement_does(original, saxpy):
    saxpy.edit("-O3", "-O2", "saxpy/setup.py").edit('"1.0"', '"1.1"', "saxpy/pyproject.toml")
    saxpy.nixgen("lock", "--check")
    assert saxpy.store_path("saxpy") != original.store_path("saxpy")

    saxpy.edit("[project]", '[project]\ndependencies = ["six"]', "saxpy/pyproject.toml")
    assert "Run `nixgen lock`" in saxpy.nix_build(check=False).stderr
    assert "Added six" in saxpy.nixgen("lock").stdout


RECORDING_BACKEND = """
    import json, os, pathlib
    from setuptools import build_meta
    from setuptools.build_meta import *

    def build_wheel(directory, config_settings=None, metadata_directory=None):
        import idna
        seen = {"settings": config_settings, "env": os.environ["MINE"], "note": open("note").read()}
        pathlib.Path("recorded.py").write_text(f"print({json.dumps(seen)!r})")
        return build_meta.build_wheel(directory)
"""


@pytest.mark.heavy
def test_the_keys_of_a_table_reach_the_build(project):
    project.write(
        """
        name = "keys"
        [python.extensions.Recorded]
        path = "repository"
        subdirectory = "python"
        patches = ["fix.patch"]
        pre-build = 'echo "then $USER" >> note'
        env = { MINE = "${CC} $(id) ${unknown}" }
        config-settings = { one = "1", many = ["a", "${CXX}"] }
        build-requires = ["idna"]
        extras = ["wanted"]
        """,
        {
            "repository/python/pyproject.toml": """
                [build-system]
                requires = ["setuptools"]
                build-backend = "backend"
                backend-path = ["."]
            """,
            "repository/python/backend.py": RECORDING_BACKEND,
            "repository/python/setup.py": """
                from setuptools import setup
                setup(name="recorded", version="2", py_modules=["recorded"],
                      extras_require={"wanted": ["six"], "unwanted": ["attrs"]})
            """,
            "repository/python/note": "original\n",
            "fix.patch": "--- a/python/note\n+++ b/python/note\n@@ -1 +1 @@\n-original\n+patched\n",
        },
    )
    sources = project.snapshot()
    project.nixgen("lock")
    assert {
        path: state for path, state in project.snapshot().items() if "repository" in path.parts
    } == {path: state for path, state in sources.items() if "repository" in path.parts}
    assert set(project.versions) == {"pip", "recorded", "six"}
    assert json.loads(project.run_in_env("python", "-m", "recorded")) == {
        "settings": {"one": "1", "many": ["a", "g++"]},
        "env": "gcc $(id) ${unknown}",
        "note": "patched\nthen nixgen\n",
    }

    project.edit('"six"', '"six", "mdurl"', "repository/python/setup.py")
    assert "Added mdurl" in project.nixgen("lock").stdout
    assert (
        "Removed six" in project.edit("extras", "dependencies = []\nextras").nixgen("lock").stdout
    )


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
    assert "running build_ext" in saxpy.nixgen("log", "saxpy").stdout

    shell = ("shell", "--build", "saxpy", "--")
    assert '"indx" is undefined' in saxpy.nixgen(*shell, "nixgen-build", status=1).stderr
    saxpy.nixgen(*shell, "sed", "-i", "s/indx/index/", "kernel.cu")
    assert saxpy.nixgen(*shell, "nixgen-build").stdout.strip().endswith(".whl")
    assert "indx" in (saxpy.root / "saxpy/kernel.cu").read_text()


def test_a_dry_run_builds_nothing_and_knows_when_there_is_nothing_to_do(original, saxpy):
    original.build_image()
    assert saxpy.nixgen("build", "--dry-run").stdout == "Nothing to do\n"
    saxpy.edit("256", f"256 /* {time.time()} */", "saxpy/kernel.cu")
    assert "Would compile saxpy" in saxpy.nixgen("build", "--dry-run").stdout
    assert not Path(saxpy.store_path("saxpy")).exists()
    assert "nixgen build saxpy" in saxpy.nixgen("log", "saxpy", status=1).stderr


PLAIN_SETUP = """
    import os
    from setuptools import setup
    setup(name="plain", version="1.0", py_modules=["plain"],
          install_requires=["six==1.10.0"] + ["idna"] * ("WITH_IDNA" in os.environ))
"""


@pytest.mark.parametrize(
    "kind",
    ["short commit", *(pytest.param(k, marks=pytest.mark.heavy) for k in ("version", "url"))],
)
def test_each_kind_of_source_builds(project, server, kind):
    files = {"setup.py": PLAIN_SETUP, "plain.py": "print('built')"}
    index = server.add_sdist("plain", "1.0", files)
    server.add_wheel("plain", "1.0", files={"plain.py": "print('downloaded')"})
    url, commit = server.commit("plain", files | {"kind": kind})
    source = {
        "version": 'version = "1.0"',
        "url": f'url = "{index}/plain/plain-1.0.tar.gz"',
        "short commit": f'git = "{url}"\nrev = "{commit[:8]}"',
    }[kind]
    project.write(
        f'name = "a"\n[python]\nindexes = ["{index}"]\n[python.extensions.plain]\n{source}'
    )
    project.nixgen("lock")
    assert project.run_in_env("python", "-m", "plain") == "built"


@pytest.mark.heavy
def test_patches_and_env_count_when_requirements_are_locked(project):
    line = '      install_requires=["six==1.10.0"] + ["idna"] * ("WITH_IDNA" in os.environ))'
    patch = (
        f"--- a/setup.py\n+++ b/setup.py\n@@ -4 +4 @@\n-{line}\n+{line.replace('1.10', '1.16')}\n"
    )
    table = 'path = "plain"\npatches = ["pin.patch"]\nenv = { WITH_IDNA = "1" }'
    files = {"plain/setup.py": PLAIN_SETUP, "pin.patch": patch}
    project.write(f'name = "a"\n[python.extensions.plain]\n{table}', files).nixgen("lock")
    assert (project.versions["six"], "idna" in project.versions) == ("1.16.0", True)

    assert "1.16.0 -> 1.17.0" in project.edit("1.16", "1.17", "pin.patch").nixgen("lock").stdout
    report = project.edit("1.10", "1.11", "pin.patch").nixgen("lock", status=2).stderr
    assert "nixgen.toml:4: python.extensions.plain.patches: pin.patch does not apply" in report


@pytest.mark.heavy
def test_one_extension_builds_with_another_and_never_with_its_namesake(project):
    project.write(
        'name = "a"\n[python.extensions.six]\npath = "six"\n'
        '[python.extensions.user]\npath = "user"',
        {
            "six/pyproject.toml": '[project]\nname = "six"\nversion = "99.0"',
            "six/six.py": "OURS = True",
            "user/pyproject.toml": """
                build-system.requires = ["setuptools", "six"]
                project = { name = "user", version = "1", dependencies = ["six>=99"] }
            """,
            "user/setup.py": "from six import OURS; import setuptools; setuptools.setup()",
        },
    ).nixgen("lock")
    assert "six==99.0" in project.lock["python"]["packages"]["user"]["build-requires"]
    project.nix_build(".#user")
    assert (
        "six>=99"
        in project.edit("99.0", "1.0", "six/pyproject.toml").nixgen("lock", status=2).stderr
    )


@pytest.mark.heavy
def test_an_sdist_with_kernels_gets_the_toolkit_without_a_table(saxpy, server):
    source = saxpy.root / "saxpy"
    files = {str(f.relative_to(source)): f.read_text() for f in source.rglob("*") if f.is_file()}
    listed = f'packages = ["saxpy"]\nindexes = ["{server.add_sdist("saxpy", "1.0", files)}"]'
    saxpy.edit('[python.extensions.saxpy]\npath = "saxpy"', listed).nixgen("lock")
    saxpy.nix_build(".#checks.x86_64-linux.saxpy")


def test_a_wrong_pyproject_is_named_with_its_line(saxpy):
    report = saxpy.edit('"1.0"', "1.0", "saxpy/pyproject.toml").nixgen("lock", status=2).stderr
    assert "saxpy/pyproject.toml:7: project.version: this must be text" in report


def test_an_untracked_kernel_file_changes_nothing(project):
    files = {"pyproject.toml": '[project]\nname = "pure"\nversion = "1"', "pure.py": ""}
    project.write('name = "a"\n[python.extensions.pure]\npath = "."', files).git("init")
    project.nixgen("lock")
    project.write(files={"scratch.cu": ""}).nixgen("lock", "--check")
