"""uv projects, with the real uv to lock them and to say what `uv sync` installs."""

import os
import subprocess
import sys
import tempfile
from importlib.metadata import distributions
from pathlib import Path

import tomlkit
from packaging.utils import canonicalize_name
from uv import find_uv_bin

from support.pyprojects import START

FLIT = {"requires": ["flit-core"], "build-backend": "flit_core.buildapi"}


def uv(project, *arguments, check=True, **env):
    cache = Path(os.environ["XDG_CACHE_HOME"], "users-uv")
    result = subprocess.run(
        [find_uv_bin(), *arguments, "--system-certs", "--no-python-downloads"],
        cwd=project.root,
        env=os.environ | {"UV_CACHE_DIR": str(cache), "UV_PYTHON": sys.executable} | env,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0 or not check, result.stderr
    return result


def synced(project, *options):
    """The versions that `uv sync --frozen` installs, under the Python that nixgen has locked."""
    prefixes = Path(os.environ["XDG_CACHE_HOME"], "nixgen/prefixes")
    python = next(prefixes.glob("*/bin/python3.12"))
    with tempfile.TemporaryDirectory() as venv:
        command = ("sync", "--frozen", "--no-default-groups", *options)
        uv(project, *command, UV_PROJECT_ENVIRONMENT=venv, UV_PYTHON=str(python))
        found = distributions(path=[f"{venv}/lib/python3.12/site-packages"])
        return {canonicalize_name(one.name): one.version for one in found}


def without_pip(versions):
    return {name: version for name, version in versions.items() if name != "pip"}


def package(folder, name, *dependencies, extras=(), groups=(), version="1", **settings):
    """The files of a package that flit builds. `settings` are the keys of `[tool.uv]`."""
    document = {
        "project": {
            "name": name,
            "version": version,
            "description": "",
            "requires-python": ">=3.11",
            "dependencies": list(dependencies),
            "optional-dependencies": dict(extras),
        },
        "build-system": FLIT,
        "dependency-groups": dict(groups),
        "tool": {"uv": {key.replace("_", "-"): value for key, value in settings.items()}},
    }
    files = {"pyproject.toml": tomlkit.dumps(document), f"{name}.py": f"WHERE = '{folder}'\n"}
    return {os.path.normpath(f"{folder}/{file}"): text for file, text in files.items()}


def manifest_for(more="", **table):
    inline = tomlkit.inline_table()
    inline.update(table)
    return f"{START}project = {inline.as_string()}\n{more}"
