"""A local package whose setup.py must run to give its version and requirements."""

MANIFEST = """
    name = "sources"
    image.devel = false
    python.extensions.mine = { path = "mine", exclude = ["tests/"] }
"""
SETUP = """
    from setuptools import setup
    setup(name="mine", py_modules=["mine"], install_requires=open("needs.txt").read().split(), %s)
"""


def with_setup(project, arguments, files=()):
    files = {"mine/mine.py": "", "mine/needs.txt": "six>=1.0,<2\n", **dict(files)}
    return project.write(MANIFEST, files | {"mine/setup.py": SETUP % arguments})


SCM = {"mine/pyproject.toml": '[build-system]\nrequires = ["setuptools", "setuptools-scm"]\n'}
