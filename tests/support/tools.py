"""Programs from conda-forge that only the tests run."""

from nixgen.resolve.conda.solver import Conda


def conda_programs(*packages):
    """Installs the packages in nixgen's cache, and returns the folder of their programs."""
    conda = Conda(exclude_newer=None, offline=False)
    return conda.install(conda.solve(dict.fromkeys(packages, ())).values(), packages[0]) / "bin"
