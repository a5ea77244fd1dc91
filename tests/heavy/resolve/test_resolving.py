"""What `nixgen lock` chooses when a project changes, at the cost of several solves."""


def test_the_toolkit_follows_torch_and_gcc_follows_the_toolkit(project):
    project.write('name = "a"\n[cuda]\n[python]\npackages = ["torch==2.6.0"]').nixgen("lock")
    assert project.lock["cuda"] == "12.4"
    assert any(
        key.startswith("gxx_impl_linux-64-13.") for key in project.lock["prefixes"]["toolchain"]
    )

    project.edit("2.6.0", "2.11.0").nixgen("lock")
    assert project.lock["cuda"] == "13.0"
    assert any(
        key.startswith("gxx_impl_linux-64-15.") for key in project.lock["prefixes"]["toolchain"]
    )


def test_removing_an_extensions_table_brings_the_wheel_back(project, server):
    setup = "from setuptools import setup; setup(name='both', version='1.0')"
    server.add_sdist("both", "1.0", {"setup.py": setup})
    table = '[python.extensions.both]\nversion = "1.0"'
    start = f'name = "a"\n[python]\nindexes = ["{server.add_wheel("both", "1.0")}"]'
    project.write(f"{start}\n{table}").nixgen("lock")
    assert "source" in project.lock["python"]["packages"]["both"]
    project.edit(table, 'packages = ["both"]').nixgen("lock")
    assert "wheel" in project.lock["python"]["packages"]["both"]


def test_a_setup_py_is_asked_again_when_a_file_above_its_folder_changes(project):
    setup = "import setuptools; setuptools.setup(name='inner', version=open('../VERSION').read())"
    table = '[python.extensions.inner]\npath = "mono"\nsubdirectory = "inner"'
    project.write(
        f'name = "a"\n[python]\n{table}', {"mono/inner/setup.py": setup, "mono/VERSION": "1"}
    )
    project.nixgen("lock")
    project.write(files={"mono/VERSION": "2"}).edit("[python]", '[python]\npackages = ["six"]')
    assert "Changed inner 1 -> 2" in project.nixgen("lock").stdout
