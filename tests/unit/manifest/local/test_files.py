"""Which local files are taken for the image."""

import pytest

from nixgen.manifest.local.files import LocalFiles
from nixgen.manifest.project import load_project
from support.local_files import MANIFEST, of


def test_what_an_editable_build_leaves_in_its_folder_is_not_copied(project):
    manifest = of('"."').replace(
        "[image", 'python.extensions.a = { path = "p[1]", editable = true }\n[image'
    )
    left = ["p[1]/a/_a.cpython-312-x86_64-linux-gnu.so", "p[1]/a.egg-info/PKG-INFO"]
    own = {"p[1]/pyproject.toml": '[project]\nname = "a"\nversion = "1"', "b.abi3.so": ""}
    project.write(manifest, own | dict.fromkeys(left, ""))
    assert LocalFiles.for_image(load_project(project.root)).names == sorted(own)


@pytest.mark.parametrize(
    ("exclude", "message"),
    [
        ('"src/notes.md"', "'src/notes.md' does not match src/notes.md\n  Write '/notes.md'"),
        ('"/src/data"', "does not match src/data/\n"),
        ('"notes.md/"', "Write 'notes.md'"),
        ('"*.{md,txt}"', "Write '*.md'"),
        ("'data\\a'", "Write 'data/a'"),
        ('"data", "!data/a"', 'Leave out "data/*" instead'),
    ],
)
def test_a_pattern_that_misses_its_file_is_refused(project, exclude, message):
    files = {"src/a.py": "", "src/notes.md": "", "src/data/a": ""}
    project.write(of(f'{{ path = "src", exclude = ["*.unmatched", {exclude}] }}'), files)
    errors = project.nixgen("lock", status=2).stderr
    assert message in errors
    assert errors.count("error: nixgen.toml:3") == 1


def test_a_path_that_git_ignores_is_refused(project):
    project.write(MANIFEST, {"src/a.py": "", ".gitignore": "src"}).git("init")
    assert "nixgen.toml:3: image.files" in project.nixgen("lock", status=2).stderr
