"""The pylock.toml that the real uv, pip and PDM write, with every kind of source in it."""

import os
import shutil
import sys

import pytest

from support import uv_projects
from support.containers import output_of
from support.installation import uv
from support.projects import Project
from support.pyprojects import START
from support.wheels import stale_files, wheel, wheel_file

# With no requirements, so that the tools need nothing but the index on loopback.
BACKEND = """
import zipfile
def build_wheel(folder, *_, **__):
    file = "NAME-1.0-py3-none-any.whl"
    with zipfile.ZipFile(f"{folder}/{file}", "w", strict_timestamps=False) as archive:
        archive.write("NAME.py")
        metadata = "Metadata-Version: 2.1\\nName: NAME\\nVersion: 1.0\\n"
        archive.writestr("NAME-1.0.dist-info/METADATA", metadata)
        wheel = "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n"
        archive.writestr("NAME-1.0.dist-info/WHEEL", wheel)
        archive.writestr("NAME-1.0.dist-info/RECORD", "")
    return file
"""
NAMES = ("indexed", "sdist", "archive", "vcs", "folder", "local")


def source_tree(name, says="locked", below=""):
    files = {
        "pyproject.toml": f"""
            project = {{ name = "{name}", version = "1.0" }}
            build-system = {{ requires = [], build-backend = "backend", backend-path = ["."] }}
        """,
        "backend.py": BACKEND.replace("NAME", name),
        f"{name}.py": f"print('{says}')",
    }
    return {below + path: text for path, text in files.items()}


@pytest.fixture(scope="module")
def tools(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tools")
    uv("venv", "--python", sys.executable, folder)
    uv("pip", "install", "--python", folder, "pip==26.3.1", "pdm==2.29.4", "hishel==1.4.0")
    return folder / "bin"


def write_pylock(tool, project, index, required, tools):
    env = {"PATH": os.environ["PATH"], "HOME": str(tools.parent), "PIP_CONFIG_FILE": os.devnull}
    env |= {"PDM_CHECK_UPDATE": "false", "PDM_PYPI_URL": index, "PDM_PYTHON": f"{tools}/python"}
    commands = {
        "pip": [["lock", "--disable-pip-version-check", "--index-url", index, *required]],
        "pdm": [["lock", "--group=:all"], ["export", "--format=pylock", "--output=pylock.toml"]],
    }
    for command in commands.get(tool, ()):
        output_of(tools / tool, *command, cwd=project.root, env=env)
    if tool == "uv":
        uv_projects.uv(project, "export", "--no-dev", "-o", "pylock.toml", UV_DEFAULT_INDEX=index)


@pytest.mark.parametrize("tool", ["uv", "pip", "pdm"])
def test_the_image_has_what_the_tool_locked(locked, stranger, tools, tool, tmp_path, podman):
    server, prints = stranger, "print('locked')"
    index = server.add_wheel("indexed", "1.0", ["sdist"], {"indexed.py": prints})
    server.add_sdist("sdist", "1.0", source_tree("sdist"))
    for name in ("on-windows", "for-tests"):
        server.add_wheel(name, "1.0")
    content = wheel(server, "archive", files={"archive.py": prints})
    archive = server.add("files/archive-1.0-py3-none-any.whl", content)
    repository, commit = server.commit("code", source_tree("vcs", below="inner/"))
    author = Project(tmp_path / "author")
    required = [
        "indexed",
        "on-windows; sys_platform == 'win32'",
        f"archive @ {archive}",
        f"vcs @ git+{repository}@main#subdirectory=inner",
        f"folder @ file://{author.root}/folder",
        f"local @ file://{author.root}/wheels/local-1.0-py3-none-any.whl",
    ]
    portable = [text.replace(str(author.root), "/${PROJECT_ROOT}") for text in required]
    pyproject = f"""
        dependency-groups.dev = ["for-tests"]
        [project]
        name = "app"
        version = "1"
        requires-python = ">=3.11"
        dependencies = {portable}
    """
    files = source_tree("folder", below="folder/") | {"pyproject.toml": pyproject}
    author.write(files=files | wheel_file(server, "wheels", "local", says="locked"))
    write_pylock(tool, author, index, required, tools)

    server.add_wheel("indexed", "2.0", files={"indexed.py": "print('newer')"})
    server.commit("code", source_tree("vcs", "newer", "inner/"))
    author.copy_to(locked.root)
    shutil.rmtree(author.root)
    image = locked.write(f'{START}requirements = ["pylock.toml"]').build_image()
    assert locked.versions.keys() == {*NAMES, "pip"}
    assert locked.lock["python"]["packages"]["vcs"]["source"]["commit"] == commit
    printed = podman.run(image, "python", "-c", f"import {', '.join(NAMES)}")
    assert printed.split() == ["locked"] * len(NAMES)

    assert "but pylock.toml:" in locked.nixgen("remove", "indexed", status=2).stderr
    locked.edit("/indexed-1.0-", "/other/indexed-1.0-", "pylock.toml")
    assert stale_files(locked) == "pylock.toml"
    assert "indexed" in locked.nixgen("lock", "--check", status=1).stderr
