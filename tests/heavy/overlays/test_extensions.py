"""The keys of an extension's table and its kinds of source, each with a build of its own."""

import json

import pytest

from support.extensions import NVCC_CALL, PLAIN_SETUP, failed_build, output_when_built_from


def test_a_library_for_the_build_only_is_missed_and_depends_mends_it(saxpy):
    saxpy.edit(NVCC_CALL, f'{NVCC_CALL}"-Xlinker=--no-as-needed", "-laio", ', "saxpy/setup.py")
    saxpy.edit('path = "saxpy"', 'path = "saxpy"\nbuild-packages = ["libaio"]')
    assert "needs libaio.so.1, which the image lacks" in failed_build(saxpy)

    saxpy.edit("build-packages", "depends").build_image()
    maps = saxpy.run_in_env("python", "-c", "import saxpy; print(open('/proc/self/maps').read())")
    assert "-depends-saxpy/lib/libaio.so" in maps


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


@pytest.mark.parametrize("kind", ["version", "url"])
def test_each_kind_of_source_builds(project, server, kind):
    assert output_when_built_from(project, server, kind) == "built"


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


def test_an_sdist_with_kernels_gets_the_toolkit_without_a_table(saxpy, server):
    source = saxpy.root / "saxpy"
    files = {str(f.relative_to(source)): f.read_text() for f in source.rglob("*") if f.is_file()}
    listed = f'packages = ["saxpy"]\nindexes = ["{server.add_sdist("saxpy", "1.0", files)}"]'
    saxpy.edit('[python.extensions.saxpy]\npath = "saxpy"', listed).nixgen("lock")
    saxpy.nix_build(".#checks.x86_64-linux.saxpy")
