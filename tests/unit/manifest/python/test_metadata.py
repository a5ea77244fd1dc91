"""Reading a package's recorded metadata."""

from nixgen.manifest.python.metadata import published_requirements
from support.projects import write_files


def test_what_an_sdist_recorded_is_found_under_any_spelling_and_not_in_what_it_bundles(tmp_path):
    files = {
        "PKG-INFO": "Name: my_tool",
        "bundled/other.egg-info/PKG-INFO": "Name: other\nRequires-Dist: wrong",
        "python/src/my_tool.egg-info/PKG-INFO": "Name: my-tool",
        "python/src/my_tool.egg-info/requires.txt": "six",
    }
    write_files(tmp_path, files)
    assert published_requirements(tmp_path) == ("six",)
