"""A fixture: one image with wheels, sdists and a git requirement of many kinds."""

import pytest

from support.projects import git

C_MODULE = """
    #include <Python.h>
    static PyModuleDef module = {PyModuleDef_HEAD_INIT, "native", GREETING};
    PyMODINIT_FUNC PyInit_native(void) { return PyModule_Create(&module); }
"""
SETUP_WITH_HIDDEN_REQUIREMENT = """
    import sys
    from setuptools import Extension, setup
    assert sys.version_info[:2] == (3, 12), "run under another Python than the image's"
    macros = []
    if "bdist_wheel" in sys.argv:
        import helper
        macros = [("GREETING", '"built with helper %s"' % helper.VERSION)]
    setup(name="native", version="1.0", setup_requires=["helper<2"], install_requires=["six"],
          ext_modules=[Extension("native", ["native.c"], define_macros=macros)])
"""
FLIT_PROJECT = """
    [build-system]
    requires = ["flit-core"]
    build-backend = "flit_core.buildapi"
    [project]
    name = "from-git"
    version = "0.3"
    description = ""
"""


@pytest.fixture(scope="module")
def packages(module_project, server):
    for version in ("1.0", "2.0"):
        server.add_wheel("helper", version, files={"helper.py": f"VERSION = {version}"})
    for name in ("left", "right"):
        files = {
            "shared/__init__.py": f"# {name}",
            f"shared/{name}.py": "",
            f"{name}.py": "not python!",
        }
        server.add_wheel(name, "1.0", files=files)
    data = {
        "Odd-1.0+cu126.data/scripts/odd": "#!python\nimport six, sys; print(sys.prefix)",
        "Odd-1.0+cu126.data/data/share/odd/data.txt": "data",
        "Odd-1.0+cu126.data/headers/odd.h": "",
        "odd.pth": "import os; os.environ['ODD'] = 'seen'\n",
        "odd/broken.so": "\x7fELF, but no more",
    }
    server.add_wheel("odd", "1.0+cu126", files=data)
    index = server.add_sdist(
        "native", "1.0", {"setup.py": SETUP_WITH_HIDDEN_REQUIREMENT, "native.c": C_MODULE}
    )

    inner, _ = server.commit("inner", {"value.py": "VALUE = 'from a submodule'"})
    server.commit("outer", {"sub/pyproject.toml": FLIT_PROJECT, "sub/from_git/__init__.py": ""})
    git(server.folder / "outer.git", "submodule", "add", inner, "sub/from_git/inner")
    outer, _ = server.commit("outer", {})

    module_project.write(f"""
        name = "packages"
        [python]
        packages = [
          "helper", "left", "right", "odd", "native", "docopt==0.6.2",
          "from-git @ git+{outer}@main#subdirectory=sub",
          "numpy", "ninja",
        ]
        indexes = ["{index}"]
        [image]
        devel = false
        user = "trainer"
    """).build_image()
    return module_project
