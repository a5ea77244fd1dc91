"""Python packages that would install, and then not work."""

import subprocess

import pytest

from support.projects import Project

MODULE = "cpython-312-x86_64-linux-gnu.so"
PKGUTIL = "__path__ = __import__('pkgutil').extend_path(__path__, __name__)\n"


def locked(project, server, names):
    manifest = f'name = "a"\n[python]\nindexes = ["{server.url}/index"]\npackages = {list(names)}\n'
    project.write(manifest).nixgen("lock")
    return project


def failure(project, *arguments):
    """Nix shows these lines of a failed step's log."""
    report = project.nixgen(*arguments, status=1).stderr
    return "\n".join(line for line in report.splitlines() if line.lstrip().startswith(">"))


@pytest.fixture(scope="module")
def clashing(server, tmp_path_factory):
    def litter(name):
        paths = ["tests/conftest.py", "docs/conf.py", "LICENSE", "README.md", "space/LICENSE.txt"]
        return dict.fromkeys([*paths, "build_backend.py"], f"# {name}")

    wheels = {
        "vision": {"cv/__init__.py": "KIND = 'windows'", "cv/same.py": ""},
        "vision-headless": {"cv/__init__.py": "KIND = 'headless'", "cv/same.py": ""},
        "addon": {"space/__init__.py": PKGUTIL, "space/addon.py": "", **litter("addon")},
        "core": {"space/__init__.py": "NAME = 'core'", "speed.py": "FAST = 0", **litter("core")},
    }
    for name, files in wheels.items():
        server.add_wheel(name, "1.0", files=files)
    server.add_wheel("between", "1.0", requires=["core"])
    optional = ["between; extra == 'standard'"]
    server.add_wheel("core-turbo", "1.0", requires=optional, files={"speed.py": "FAST = 1"})
    return locked(
        Project(tmp_path_factory.mktemp("clashing")), server, [*wheels, "core-turbo", "between"]
    )


@pytest.mark.parametrize("command", [["build"], ["run", "true"]])
def test_two_packages_with_different_files_at_one_path_are_refused(clashing, command):
    report = failure(clashing, *command)
    assert "vision and vision-headless both have cv/__init__.py\n" in report
    assert "`python.exclude`" in report
    assert report.count("both have") == 1


def test_the_file_that_is_meant_wins_a_clash(clashing, project):
    clashing.copy_to(project.root).edit("[python]", '[python]\nprefer = ["Vision_Headless"]')
    project.nixgen("lock")
    code = "import cv, space.addon, speed; print(cv.KIND, space.NAME, speed.FAST)"
    assert project.run_in_env("python", "-c", code) == "headless core 1"


@pytest.fixture(scope="module")
def linked(tmp_path_factory):
    """Makes a shared object that needs the given libraries."""
    folder = tmp_path_factory.mktemp("linked")

    def link(name, *options):
        command = ["gcc", "-shared", "-o", name, "-Wl,--no-as-needed", *options, "-xc", "/dev/null"]
        subprocess.run(command, cwd=folder, check=True)
        return (folder / name).read_bytes()

    def needing(*libraries):
        for library in libraries:
            link(library, f"-Wl,-soname,{library}")
        return link("result.so", *libraries)

    return needing


@pytest.fixture(scope="module")
def lacking(server, linked, tmp_path_factory):
    wheels = {
        "disk": {
            "disk/__init__.py": "from .files import read",
            "disk/files.py": "try:\n from . import _io\nexcept ImportError:\n raise OSError",
            f"disk/_io.{MODULE}": linked("libhelper.so.1", "libcuda.so.1"),
            f"disk/_fine.{MODULE}": linked(),
            "disk.libs/libhelper.so.1": linked("libaio.so.1"),
        },
        "opener": {"opener/__init__.py": "", "opener/libcore.so": linked("libsite.so.2")},
        "choosy": {
            "choosy/__init__.py": "from . import _core\ndef tbb():\n from . import _tbb",
            f"choosy/_core.{MODULE}": linked("libGL.so.1", "libstdc++.so.6"),
            f"choosy/_tbb.{MODULE}": linked("libtbb.so.12"),
            "choosy/libchoosy_rocm.so": linked("libhipblas.so.2"),
        },
        "hopeful": {
            "hopeful/__init__.py": "try:\n from . import _fast\nexcept ImportError:\n pass",
            f"hopeful/_fast.{MODULE}": linked("libfast.so.1"),
            "hopeful/plugins/libmpi_plugin.so": linked("libmpi.so.40"),
        },
    }
    for name, files in wheels.items():
        server.add_wheel(name, "1.0", files=files)
    return locked(Project(tmp_path_factory.mktemp("lacking")), server, wheels)


def test_a_missing_library_is_refused_unless_it_is_loaded_only_on_request(lacking):
    report = failure(lacking, "build")
    assert "disk: disk.libs/libhelper.so.1 needs libaio.so.1\n" in report
    assert "opener: opener/libcore.so needs libsite.so.2\n" in report
    assert "`system.packages`" in report
    assert report.count(" needs ") == 2


def test_a_library_may_come_from_the_system_or_be_assumed(lacking, project):
    lacking.copy_to(project.root).edit(
        "[python]", 'system.packages = ["libaio"]\n[python]\nassume-libraries = ["libsite.so.*"]'
    )
    project.nixgen("lock")
    project.nix_build(".#checks.x86_64-linux.python-libraries")


def test_a_python_library_from_conda_is_sent_where_python_finds_it(project):
    manifest = """
        name = "a"
        system.packages = ["jq", "meson", "pyyaml", "six", "flask"]
        [python]
        packages = ["six"]
        [python.extensions.own]
        path = "own"
        depends = ["iniconfig"]
        build-packages = ["mdurl"]
    """
    project.write(manifest, {"own/pyproject.toml": '[project]\nname = "own"\nversion = "1"'})
    report = project.nixgen("lock", status=2).stderr
    for_the_image = "python.conda, or to python.packages"
    for place, name, home in [
        ("2: system.packages", "pyyaml", for_the_image),
        ("2: system.packages", "flask", for_the_image),
        ("7: python.extensions.own.depends", "iniconfig", for_the_image),
        ("8: python.extensions.own.build-packages", "mdurl", "`build-requires`,"),
    ]:
        assert f"nixgen.toml:{place}: {name} is a Python library" in report
        assert f'Move it to {home} as "{name}"' in report
    assert report.count("is a Python library") == 4
