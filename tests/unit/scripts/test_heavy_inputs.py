"""tests/heavy/inputs.toml, against this repository's files."""

import tomllib

import pytest
from pathspec import GitIgnoreSpec

from scripts.heavy_inputs import RULES_FILE, heavy_tests
from support.projects import REPOSITORY, git


@pytest.fixture(scope="module")
def files():
    return git(REPOSITORY, "ls-files", "--cached", "--others", "--exclude-standard").splitlines()


@pytest.fixture(scope="module")
def tests():
    return heavy_tests(REPOSITORY)


def selected_by(tests, file):
    return {test.path.removeprefix("tests/heavy/") for test in tests if test.depends_on(file)}


def test_every_pattern_matches_a_file(files):
    rules = tomllib.loads((REPOSITORY / RULES_FILE).read_text())
    patterns = [*rules["unused"], *rules["if-mentioned"]]
    assert [p for p in patterns if not any(GitIgnoreSpec.from_lines([p]).match_files(files))] == []


def test_every_example_and_recipe_has_a_heavy_test_that_depends_on_it(tests, files):
    wanted = GitIgnoreSpec.from_lines(["/examples/*/", "/nixgen/recipes/", "/overlays/"])
    assert [file for file in wanted.match_files(files) if not selected_by(tests, file)] == []


@pytest.mark.parametrize(
    "file", ["nixgen/new.py", "overlays/new.nix", "new/a", "tests/conftest.py", "pyproject.toml"]
)
def test_a_file_that_is_not_listed_selects_every_test(tests, file):
    assert len(selected_by(tests, file)) == len(list(REPOSITORY.glob("tests/heavy/**/test_*.py")))


@pytest.mark.parametrize(
    ("file", "selected"),
    [
        pytest.param("examples/quickstart/demo.py", "overlays/test_compilers.py", id="fixture"),
        pytest.param("nixgen/oci/sbom.py", "examples/test_multinode.py", id="helper"),
        pytest.param(
            "nixgen/recipes/python/mpi4py.py", "examples/test_reproducibility.py", id="lock"
        ),
        pytest.param("tests/support/networks.py", "examples/test_multinode.py", id="import"),
    ],
)
def test_a_file_selects_the_tests_that_use_it_indirectly(tests, file, selected):
    assert selected in selected_by(tests, file)
    assert "nix/test_remote.py" not in selected_by(tests, file)
