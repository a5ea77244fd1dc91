"""A library that nixgen does not know, added as one file to a copy of nixgen."""

import json
import shutil

import pytest

from support.projects import REPOSITORY, Project

RECIPE = '''
    """A library that greets."""

    from attrs import evolve, frozen

    from nixgen.recipes.libraries.base import LibraryPlan, LibraryRecipe, Report, command
    from nixgen.recipes.tables import LibraryTable


    @frozen
    class Hello(LibraryTable):
        word: str = "hello"
        volume: int = 1

        @property
        def for_build(self):
            return evolve(self, volume=1)


    class HelloRecipe(LibraryRecipe):
        name = "say-hello"
        table = Hello
        license = "MIT"
        linked_at = "/opt/hello"

        def plan(self, table, tree):
            compiling = command("gcc", f'-DWORD="{table.word}"', "hello.c")
            return LibraryPlan(
                script=f'{compiling}install -D a.out "$out/bin/hello"',
                files=("bin/hello",),
                reports=(Report("a greeting", "hello", "^h"),),
            )

        def variables(self, table, installed):
            return {"HELLO_HOME": "${say-hello}"}

        def config_files(self, table):
            return {"/etc/hello.conf": f"volume={table.volume}"}

        def selftest(self, table, installed):
            return 'ask ${say-hello}/bin/hello && say ok hello "$last"'
'''
MANIFEST = """
    name = "greeting"
    image = { builder = "direct", devel = false }

    [say-hello]
    path = "hello"
    word = "hi"
    volume = 11
"""


@pytest.fixture(scope="module", autouse=True)
def _nixgen_with_the_recipe(tmp_path_factory):
    source = shutil.copytree(REPOSITORY / "nixgen", tmp_path_factory.mktemp("source") / "nixgen")
    Project(source).write(files={"recipes/libraries/say_hello.py": RECIPE})
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(source.parent))
        yield


@pytest.fixture(scope="module")
def greeting(module_project):
    files = {"hello/hello.c": "#include <stdio.h>\nint main() { puts(WORD); }"}
    module_project.write(MANIFEST, files).build_image()
    return module_project


def test_its_table_is_in_the_schema_and_is_checked(project):
    table = json.loads(project.nixgen("schema").stdout)["properties"]["say-hello"]["properties"]
    assert (table["volume"], "git" in table) == ({"type": "integer", "default": 1}, True)
    project.write(MANIFEST.replace("11", '"loud"'), {"hello/hello.c": ""})
    assert (
        "nixgen.toml:7: say-hello.volume: this must be" in project.nixgen("lock", status=2).stderr
    )


def test_its_variables_link_file_and_selftest_are_in_the_image(greeting, podman):
    script = "$HELLO_HOME/bin/hello; /opt/hello/bin/hello; nixgen-selftest; cat /etc/hello.conf"
    lines = podman.shell(greeting.image, script).splitlines()
    assert [*lines[:2], lines[-2].split(), lines[-1]] == [
        "hi",
        "hi",
        ["ok", "hello", "hi"],
        "volume=11",
    ]
    assert greeting.nixgen("run", "bash", "-c", "$HELLO_HOME/bin/hello").stdout == "hi\n"


def test_its_check_stops_a_wrong_build_and_a_setting_compiles_nothing(greeting, project):
    variant = greeting.copy_to(project.root)
    assert variant.edit("11", "2").nixgen("lock").stdout == "No pin changed\n"
    changes = variant.edit('"hi"', '"bye"').nixgen("lock").stdout
    assert changes == "Will compile say-hello: its build settings changed\n"
    assert "a greeting" in variant.nixgen("build", status=1).stderr
