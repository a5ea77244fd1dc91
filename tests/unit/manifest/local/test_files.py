"""Which local files are taken for the image."""

from nixgen.manifest.local.files import LocalFiles
from nixgen.manifest.project import load_project
from support.local_files import of


def test_what_an_editable_build_leaves_in_its_folder_is_not_copied(project):
    manifest = of('"."').replace(
        "[image", 'python.extensions.a = { path = "p[1]", editable = true }\n[image'
    )
    left = ["p[1]/a/_a.cpython-312-x86_64-linux-gnu.so", "p[1]/a.egg-info/PKG-INFO"]
    own = {"p[1]/pyproject.toml": '[project]\nname = "a"\nversion = "1"', "b.abi3.so": ""}
    project.write(manifest, own | dict.fromkeys(left, ""))
    assert LocalFiles.for_image(load_project(project.root)).names == sorted(own)
