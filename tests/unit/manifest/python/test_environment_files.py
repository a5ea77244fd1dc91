"""conda's environment.yml as an entry of `python.requirements`."""

import textwrap

import pytest

from nixgen.errors import InputError, Line, Problem
from nixgen.lock.inputs import inputs_of
from nixgen.lock.state import input_files
from nixgen.manifest.project import load_project
from nixgen.manifest.python.environment_file import is_environment

USUAL = """\
name: träin  # a comment
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.10
  - conda-forge::rdkit>=2024.3
  - Pandas 2.2.*
  - cmake
  - sel(linux): libaio
  - sel(osx): llvm-openmp
  - pip
  - pip:
      - --extra-index-url https://wheels.example.org/simple
      - torch==2.8.0  # for the GPUs
      - git+https://git.example.org/tool.git@v1#egg=tool
variables:
  OMP_NUM_THREADS: 1
  RATE: 0.10
"""


def loaded(project, text, name="environment.yml", manifest="", files=()):
    manifest = f'name = "a"\n[python]\nrequirements = ["{name}"]\n{manifest}'
    return load_project(project.write(manifest, {name: text, **dict(files)}).root)


def problems(project, text, **options):
    with pytest.raises(InputError) as raised:
        loaded(project, text, **options)
    return [(str(one.place), one.cause) for one in raised.value.problems]


def test_each_part_of_a_usual_file_is_honoured(project):
    found = loaded(project, USUAL, manifest='conda = ["cmake"]\n[image]\nenv.OMP_NUM_THREADS = 4')
    python = found.manifest.python
    assert python.version == "3.10"
    assert python.conda == ("cmake", "python=3.10", "rdkit>=2024.3", "pandas 2.2.*", "libaio")
    assert [(one.text, one.place.number) for one in found.requirements.packages] == [
        ("torch==2.8.0", 15),
        ("tool @ git+https://git.example.org/tool.git@v1#egg=tool", 16),
    ]
    assert [index.url for index in found.requirements.indexes] == [
        "https://wheels.example.org/simple"
    ]
    assert found.manifest.image.env == {"OMP_NUM_THREADS": "4", "RATE": "0.10"}
    assert "environment.yml" in input_files(found)
    located = found.as_written(Problem(("python", "conda", 2), "", ""))
    assert located.place == Line("environment.yml", 7)


@pytest.mark.parametrize(
    "content",
    [
        USUAL.replace("\n", "\r\n").encode(),
        USUAL.encode("utf-8-sig"),
        USUAL.replace("\n", "\r\n").encode("utf-16"),
        USUAL.replace("\n", "  \n").rstrip().encode(),
        f"---\n{USUAL}...\n".encode(),
    ],
    ids=["CRLF", "byte order mark", "PowerShell", "spaces at the ends", "document marks"],
)
def test_a_file_as_an_editor_saves_it_asks_for_the_same(project, content):
    clean = loaded(project, USUAL)
    saved = loaded(project, content, name="conda.YAML")
    assert (inputs_of(saved), saved.manifest.image) == (inputs_of(clean), clean.manifest.image)


def test_an_export_keeps_its_builds_but_not_its_c_run_time(project):
    text = """
        dependencies:
          - _libgcc_mutex=0.1=conda_forge
          - _openmp_mutex=4.5=2_gnu
          - ld_impl_linux-64=2.40=h41732ed_0
          - libgcc-ng=13.2.0=h807b86a_5
          - libstdcxx-ng=13.2.0=h7e041cc_5
          - numpy=1.26.4=py310hb13e2d6_0
          - pip=24.0=pyhd8ed1ab_0
          - python=3.10.13=hd12c33a_1_cpython
        prefix: /home/someone/miniconda3/envs/train
    """
    python = loaded(project, text).manifest.python
    assert python.version == "3.10.13"
    assert [spec.partition("=")[0] for spec in python.conda] == ["numpy", "pip", "python"]
    assert python.conda[0] == "numpy=1.26.4=py310hb13e2d6_0"


@pytest.mark.parametrize(
    ("spec", "version"),
    [
        ("python", None),
        ("python=3", None),
        ("python>=3.9", None),
        ("python=3.12", "3.12"),
        ("python=3.9.*", "3.9"),
        ("python 3.11.* *_cpython", "3.11"),
        ("python==3.11.4", "3.11.4"),
        ("python >= 3.8, < 3.11", "3.10"),
        ("python>=3.13", "3.13"),
        ("python=3.10.*=*_cpython", "3.10"),
    ],
)
def test_the_python_version_follows_the_file(project, spec, version):
    assert loaded(project, f"dependencies:\n- {spec}").manifest.python.version == version


def test_a_version_in_the_manifest_replaces_the_files_and_a_bare_name_does_not(project):
    found = loaded(
        project, "dependencies: [six=1.16, jq=1.7]", manifest='conda = ["six=1.17", "jq"]'
    )
    assert found.manifest.python_conda == ("six=1.17", "jq", "jq=1.7")


def test_paths_in_the_pip_section_start_beside_the_file(project):
    text = "dependencies:\n- pip:\n  - -e ..\n  - -r file:lists/more.txt\n  - -c ../limits.txt"
    files = {
        "pyproject.toml": '[project]\nname = "top"\nversion = "1"',
        "envs/lists/more.txt": "six\n./helper",
        "envs/helper/pyproject.toml": '[project]\nname = "helper"\nversion = "1"',
        "limits.txt": "six<2",
    }
    found = loaded(project, text, name="envs/train.yml", files=files)
    tables = found.manifest.extensions
    assert {name: (one.path, one.editable) for name, one in tables.items()} == {
        "top": (".", True),
        "helper": ("envs/helper", False),
    }
    assert found.requirements.files == ["envs/train.yml", "envs/lists/more.txt", "limits.txt"]


def test_all_that_cannot_be_honoured_is_reported_at_its_line(project):
    text = """
        channels:
          - defaults
          - https://user:hunter2@conda.example.org/t/hunter2/team
        dependencies:
          - pytorch::pytorch
          - numpy >>1
          - [nested]
          - conda: [six]
          - python=2.7
          - pip:
              - --no-deps
              - name: value
        variable:
          A: 1
        variables:
          B: [1]
          B: 2
    """
    found = problems(project, text)
    expected = {
        2: "the channel defaults is not supported",
        3: "conda.example.org/team is not supported",
        5: "the channel pytorch is not supported",
        6: "is not a conda package",
        7: "this is not a conda package",
        8: "`conda:` is not a dependency",
        9: "python=2.7 is not supported",
        11: "--no-deps is not supported",
        12: "this is not a line for pip",
        13: "no key 'variable'",
        16: "the value of B is not text",
        17: "B stands twice",
    }
    assert [place for place, _ in found] == [f"environment.yml:{line}" for line in expected]
    for (_, cause), words in zip(found, expected.values(), strict=True):
        assert words in cause
        assert "hunter2" not in cause


@pytest.mark.parametrize(
    ("content", "place", "words"),
    [
        ("dependencies:\n- six\n\t- idna", "environment.yml:3", "not valid YAML"),
        ("dependencies: six", "environment.yml:1", "must be a list"),
        ("", "environment.yml", "no `dependencies`"),
        (b"dependencies:\n- caf\xe9", "environment.yml", "UTF-8"),
        ("dependencies: " + "[" * 600, "environment.yml", "nested too deeply"),
        ("dependencies:\n- python=3.10", "environment.yml:2", "the image has Python 3.11"),
    ],
    ids=["tab", "no list", "empty", "Latin-1", "deep", "another Python"],
)
def test_a_broken_file_is_one_clear_problem(project, content, place, words):
    ((found, cause),) = problems(project, content, manifest='version = "3.11"')
    assert found == place
    assert words in cause


def test_only_a_conda_environment_is_taken_for_one(tmp_path):
    files = {
        "environment.yml": USUAL,
        "pip-only.yaml": "dependencies:\n- pip: [six]",
        "other-channel.yml": "channels: [defaults]\ndependencies: [six]",
        "Chart.yaml": "dependencies:\n- name: redis\n  version: 1",
        "config.yml": "rate: 0.1",
        "broken.yml": "dependencies: [",
        "environment.txt": USUAL,
    }
    for name, text in files.items():
        (tmp_path / name).write_text(textwrap.dedent(text))
    found = [name for name in [*files, "absent.yml"] if is_environment(tmp_path / name)]
    assert found == ["environment.yml", "pip-only.yaml", "other-channel.yml"]
