"""What `add` and `remove` make of the manifest, and what they refuse before they lock."""

import tomllib

import pytest

from nixgen.manifest.editing.package_lists import ListEditor, PackageList
from nixgen.manifest.editing.toml_text import TomlText

MANIFEST = """name = "a"
system.packages = ["git>=2"]
[python]
packages = ["Wandb==1", "old; python_version < '3.9'", "old>2; python_version > '3.9'"]
requirements = ["r.txt"]
exclude = ["banned"]
extensions.flash_attn.version = "2.8.3"
[variants.dev]
python.packages = ["ipdb", "wandb==2"]
[variants.serve]
without = ["python.packages.wandb", "python.extensions.flash-attn"]
"""
OLD = tomllib.loads(MANIFEST)["python"]["packages"][1:]


def editor(variant="default", kind=PackageList.PYTHON, text=MANIFEST):
    return ListEditor(TomlText(text), kind, variant)


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ("wandb[media]", ["wandb[media]", *OLD]),
        ("./w/wandb-3-py3-none-any.whl", ["./w/wandb-3-py3-none-any.whl", *OLD]),
        ("old", ["Wandb==1", "old"]),
        ('old>3; python_version>"3.9"', ["Wandb==1", OLD[0], 'old>3; python_version>"3.9"']),
        ("old; os_name == 'nt'", ["Wandb==1", *OLD, "old; os_name == 'nt'"]),
    ],
)
def test_an_entry_replaces_that_of_its_package(entry, expected):
    (edited := editor()).add(entry)
    assert edited.toml.document["python"]["packages"] == expected


def test_a_variant_loses_a_package_of_the_base_through_without():
    dev = editor("dev")
    for name in ("ipdb", "wandb", "flash-attn"):
        dev.remove(name)
    assert dev.toml.document["variants"]["dev"] == {
        "python": {"packages": []},
        "without": ["python.packages.wandb", "python.extensions.flash_attn"],
    }
    assert dev.toml.document["python"] == tomllib.loads(MANIFEST)["python"]
    dev.add("wandb")
    assert dev.toml.document["variants"]["dev"]["without"] == ["python.extensions.flash_attn"]


def test_what_the_base_loses_leaves_the_variants_without():
    base = editor()
    base.remove("wandb")
    base.remove("flash-attn")
    assert base.toml.document["variants"]["serve"] == {"without": []}
    assert "extensions" not in base.toml.document["python"]


def test_python_stays_when_its_only_table_goes():
    only = editor(text='name = "a"\n\n[python.extensions.x]\npath = "."\n')
    only.remove("x")
    assert only.toml.text == 'name = "a"\n\n[python]\npackages = []\n'


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("add six no!name", "nixgen add: 'no!name' is not a requirement"),
        ("add six ./absent-1-py3-none-any.whl", "nixgen add: python.packages: absent-1"),
        ("add --system other::gdb", "not from conda-forge"),
        ("add --system --conda gdb", "exclude each other"),
        ("add --variant devel six", "has no variant devel"),
        ("add banned", "is in python.exclude"),
        ("add flash-attn==2.7", "[python.extensions.flash_attn] says where"),
        ("remove wandb listed", "but r.txt:2 lists it"),
        ("remove mine", "but r.txt:3 lists it"),
        ("remove git", "Run this with --system"),
        ("remove ipdb", "--variant dev"),
        ("remove --variant serve wandb", "but not in serve"),
        ("remove absent", "python.packages has no absent"),
    ],
)
def test_a_refusal_changes_nothing(project, words, message):
    mine = '[project]\nname = "mine"\nversion = "1"'
    project.write(MANIFEST, {"r.txt": "six\nListed\n./mine", "mine/pyproject.toml": mine})
    before = project.snapshot()
    assert message in project.nixgen(*words.split(), status=2).stderr
    assert project.snapshot() == before


@pytest.mark.parametrize(
    ("manifest", "message"),
    [
        ('name = "a"\npython = 3', "nixgen.toml:2: python: this must be a table"),
        ('name = "a"\npython.packages = "six"', "nixgen.toml:2: python.packages: this must be a"),
        ('name = "a"\n[python]\n[image]\nwrong = 1', "nixgen.toml:4: image.wrong"),
        ('name = "a', "not valid TOML"),
        (None, "nixgen init"),
    ],
)
def test_a_fault_of_the_manifest_has_its_line_in_the_file(project, manifest, message):
    assert message in project.write(manifest).nixgen("add", "six", status=2).stderr
