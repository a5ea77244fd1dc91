"""scripts/heavy, on a repository with two tiny heavy tests."""

import re
import shutil

import pytest
from click.testing import CliRunner

from scripts import heavy_run

TEST = """
    import pathlib, pytest

    @pytest.mark.heavy
    def test_it():
        with open("runs", "a") as runs:
            runs.write("{0} ")
        exec(pathlib.Path("src/{0}.py").read_text())
"""
FILES = {
    ".gitignore": "/.cache/\n/runs\n__pycache__/\n",
    "pytest.ini": "[pytest]\nmarkers = heavy\n",
    "docs/page.md": "",
    "src/core.py": "",
    "src/left.py": "",
    "src/right.py": "",
    "tests/conftest.py": "",
    "tests/heavy/test_left.py": TEST.format("left"),
    "tests/heavy/test_right.py": TEST.format("right"),
    "tests/heavy/inputs.toml": """
        unused = ["/docs/"]
        if-mentioned = { "/src/left.py" = ["left"], "/src/right.py" = ["right"] }
    """,
}


@pytest.fixture
def repository(project, monkeypatch):
    project.write(files=FILES).git("init", "--initial-branch=main")
    commit(project)
    project.git("switch", "--create", "work")
    monkeypatch.chdir(project.root)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    return project


def commit(project):
    project.git("add", "--all")
    project.git("commit", "--message=all")


def heavy(*arguments, status=0):
    result = CliRunner().invoke(heavy_run.main, arguments, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def waiting(*arguments):
    return re.findall(r"to run +tests/heavy/test_(\w+)", heavy("--list", *arguments))


@pytest.mark.parametrize(
    ("file", "selected"),
    [
        ("docs/page.md", []),
        ("src/left.py", ["left"]),
        ("tests/heavy/test_right.py", ["right"]),
        ("src/core.py", ["left", "right"]),
        ("src/not yet in git.py", ["left", "right"]),
    ],
)
def test_a_change_selects_its_tests_before_and_after_a_commit(repository, file, selected):
    assert waiting() == []
    repository.write(files={file: "# changed"})
    assert waiting() == selected
    commit(repository)
    assert (waiting(), waiting("--since", "HEAD")) == (selected, [])
    assert not (repository.root / "runs").exists()


def test_a_file_that_moved_counts_at_its_old_place_too(repository):
    repository.git("mv", "src/left.py", "docs/left.py")
    assert waiting() == ["left"]


def test_a_second_run_takes_up_only_what_failed_or_changed(repository, monkeypatch):
    monkeypatch.setenv("PYTEST_ADDOPTS", "--collect-only")
    repository.write(files={"src/left.py": "assert False"})
    assert "these failed: tests/heavy/test_left.py\n" in heavy("--all", status=1)
    repository.write(files={"src/left.py": "assert True", "docs/page.md": "changed"})
    assert "passed before  tests/heavy/test_right.py" in heavy("--all")
    assert "No heavy test needs to run" in heavy("--all")
    assert (repository.root / "runs").read_text() == "left right left "

    repository.write(files={"src/core.py": "# changed"})
    assert waiting() == ["left", "right"]
    repository.git("restore", "src/core.py")
    assert waiting("--all") == []


def test_a_pass_does_not_count_if_its_inputs_changed_meanwhile(repository, monkeypatch):
    full = shutil.disk_usage(".")._replace(free=2 * 10**9)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: full)
    repository.write(files={"src/left.py": "open('src/core.py', 'w').write('# edited')"})
    output = heavy()
    assert "will run again" in output
    assert "has 2 GB free" in output
    repository.git("restore", "src/core.py")
    assert waiting() == ["left"]


def test_an_unknown_revision_is_named(repository):
    assert "bad revision 'nowhere'" in heavy("--since", "nowhere", status=1)
