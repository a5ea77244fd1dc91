"""Wheels in `python.packages`, and folders of wheels as indexes."""

import hashlib

import pytest

from nixgen.errors import InputError
from nixgen.manifest.canonical import recorded_text
from nixgen.manifest.project import load_project
from support.pyprojects import START
from support.wheels import LFS_POINTER, wheel

TOOL = "my wheels/tool-1.0-py3-none-any.whl"
URL = "project://my%20wheels/tool-1.0-py3-none-any.whl"


@pytest.fixture
def with_wheels(project, server):
    project.write(
        files={
            TOOL: wheel(server, "tool"),
            "big-1-py3-none-any.whl": LFS_POINTER,
            "tool.whl": wheel(server, "tool"),
        }
    )
    (project.root / "linked").symlink_to("my wheels")
    return project


@pytest.mark.parametrize(
    ("written", "required"),
    [
        (f"./{TOOL}", [f"tool @ {URL}"]),
        (f"{TOOL}[b, a]", [f"tool[a,b] @ {URL}"]),
        (f"Tool[a] @ file:{TOOL.replace(' ', '%20')}", [f"tool[a] @ {URL}"]),
        (f"tool @ ./{TOOL} ; python_version >= '3.12'", [f"tool @ {URL}"]),
        ("./absent-1-py3-none-any.whl; sys_platform == 'win32'", []),
    ],
)
def test_a_wheel_is_required_by_its_path_and_hash(with_wheels, written, required):
    found = load_project(with_wheels.write(f'{START}packages = ["{written}"]').root)
    sha256 = hashlib.sha256((with_wheels.root / TOOL).read_bytes()).hexdigest()
    listed = [(wanted.text, wanted.hashes) for wanted in found.requirements.packages]
    assert listed == [(text, (sha256,)) for text in required]
    again = load_project(with_wheels.write(recorded_text(found.manifest)).root)
    assert again.manifest.python == found.manifest.python


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('packages = ["six", "./absent-1-py3-none-any.whl"]', "does not exist"),
        ('packages = ["../tool-1.0-py3-none-any.whl"]', "not a path inside the project"),
        (f'packages = ["tool @ file://ROOT/{TOOL}"]', "not a path inside the project"),
        ('packages = ["linked/tool-1.0-py3-none-any.whl"]', "symbolic link"),
        ('packages = ["big-1-py3-none-any.whl"]', "git lfs pull"),
        ('packages = ["tool.whl"]', "not named as a wheel"),
        (f'packages = ["other @ ./{TOOL}"]', "is the package tool"),
        (f'packages = ["file:{TOOL}#sha256={"0" * 64}"]', "none of these hashes"),
        ('packages = ["./tool-1.0.tar.gz"]', "Unpack it"),
        ('packages = ["./my wheels"]', "[python.extensions.NAME]"),
        ('indexes = ["../wheels"]', "not a path inside the project"),
        ('indexes = ["user:secret@example.org/simple"]', "not an address"),
    ],
)
def test_what_cannot_be_used_is_refused_on_its_line(with_wheels, line, message):
    with pytest.raises(InputError) as refused:
        load_project(with_wheels.write(START + line.replace("ROOT", str(with_wheels.root))).root)
    (problem,) = refused.value.problems
    assert str(problem.place) == "nixgen.toml:4"
    assert message in f"{problem.cause} {problem.way_out}"
    assert "secret" not in problem.cause


@pytest.mark.parametrize(
    ("line", "folder"),
    [
        ("-f wheels/", "deps/wheels"),
        ("--find-links=../top", "top"),
        ("-f top", "top"),
        ("-f file://ROOT/top", "top"),
        ("-f .", "deps"),
    ],
)
def test_find_links_looks_beside_its_file_first(project, line, folder):
    line = line.replace("ROOT", str(project.root))
    files = {"deps/r.txt": line, "deps/wheels/x": "", "wheels/x": "", "top/x": ""}
    project.write(f'{START}requirements = ["deps/r.txt"]\nindexes = ["./own/"]', files)
    assert load_project(project.root).requirements.wheel_folders == ["own", folder]


def test_no_index_drops_the_indexes_of_requirements_files(project):
    lines = """
        -i https://example.org/a --extra-index-url https://example.org/b
        --no-index
        -f https://example.org/flat
    """
    manifest = f'{START}requirements = ["r.txt"]\nindexes = ["https://example.org/own"]'
    found = load_project(project.write(manifest, {"r.txt": lines}).root).requirements
    assert (found.no_index, found.default_index) == (True, None)
    assert [index.url.rpartition("/")[2] for index in found.indexes] == ["own", "flat"]
