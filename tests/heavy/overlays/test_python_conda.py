"""conda-forge's Python packages, in running images and on the host."""

import json
import re

import pytest

from support.full_image import stand_in_nixpkgs
from support.nixes import NIX_2_26, rebuild_sandboxed
from support.projects import Project

BOTH = """if True:
    import importlib.metadata, os, numpy, torch
    from rdkit import Chem, RDConfig
    from rdkit.Chem import ChemicalFeatures, Draw
    ethanol = Chem.MolFromSmiles("CCO")
    bonds = torch.from_numpy(Chem.GetAdjacencyMatrix(ethanol)).sum().item()
    ChemicalFeatures.BuildFeatureFactory(os.path.join(RDConfig.RDDataDir, "BaseFeatures.fdef"))
    assert Draw.MolToImage(ethanol).size
    mapped = {line.split()[-1] for line in open("/proc/self/maps")}
    copies = [d for d in importlib.metadata.distributions() if d.name == "numpy"]
    cores = [path for path in mapped if "_multiarray_umath" in path]
    print(bonds, len(copies), len(cores), copies[0].read_text("INSTALLER").strip())
"""

EXTENSION = {
    "abi/pyproject.toml": """
        [build-system]
        requires = ["setuptools", "numpy"]
        [project]
        name = "abi"
        version = "1"
        dependencies = ["numpy<2"]
    """,
    "abi/setup.py": """
        import numpy, setuptools
        macros = [("BUILT_WITH", f'"{numpy.__version__}"')]
        module = setuptools.Extension("abi", ["abi.c"], [numpy.get_include()], macros)
        setuptools.setup(ext_modules=[module])
    """,
    "abi/abi.c": """
        #include <numpy/arrayobject.h>
        static PyModuleDef module = {PyModuleDef_HEAD_INIT, "abi", BUILT_WITH};
        PyMODINIT_FUNC PyInit_abi(void) { import_array(); return PyModule_Create(&module); }
    """,
}

ENVIRONMENT = """
    name: small
    channels: [conda-forge]
    dependencies:
      - python=3.12
      - numpy
      - pygments
      - file
      - libsndfile
      - pip
      - pip:
          - ./abi
          - mdurl
    variables:
      STAGE: training
"""

# file has the place of its database compiled in, pygmentize is an entry point of a noarch package,
# and a library is opened by its bare name.
USES = """
    echo $STAGE
    file -b --mime-type -L $(command -v file)
    echo 'x = 1' | pygmentize -l python -f html | grep -c highlight
    python -c 'import ctypes; ctypes.CDLL("libsndfile.so.1")'
    python -c 'import abi, mdurl, numpy; print(abi.__doc__, numpy.__version__)'
    pip check
    pip freeze | grep -i ^pygments= | cut -d= -f1
"""
USED = [
    *("training", "application/x-pie-executable", "1", "1.26.4 1.26.4"),
    *("No broken requirements found.", "Pygments"),
]


@pytest.fixture(scope="module")
def small(module_project):
    manifest = 'name = "a"\nimage.builder = "direct"\n[python]\nrequirements = ["environment.yml"]'
    module_project.write(manifest, {"environment.yml": ENVIRONMENT, **EXTENSION}).build_image()
    return module_project


def test_an_environment_file_gives_modules_programs_and_libraries(small, podman):
    assert podman.shell(small.image, USES).splitlines() == USED
    assert small.nixgen("run", "bash", "-euc", USES).stdout.splitlines() == USED


def test_the_loaders_cache_has_the_libraries_for_other_programs(small, podman):
    assert "=> /nix/python/lib/libsndfile.so.1" in podman.shell(small.image, "ldconfig -p")


def test_bytecode_is_there_and_current(small, podman):
    log = podman.run(small.image, "python", "-v", "-c", "import numpy, pygments")
    compiled = [line for line in log.splitlines() if line.startswith("# code object from")]
    assert any("pygments" in line for line in compiled)
    assert all(line.endswith(".pyc'") for line in compiled)


def test_a_sandbox_gives_the_same_files(small, project):
    overlay = "final: prev: { checks = prev.checks // final.condaPackages; }"
    other = small.copy_to(project.root).write(files={"named.nix": overlay})
    other.edit("[python]", 'nix.overlays = ["named.nix"]\n[python]').nixgen("lock")
    rebuild_sandboxed(other, *(f"checks.x86_64-linux.{n}" for n in ("numpy", "pygments", "file")))


def test_docker_tools_gives_the_same_digest(small, project, tmp_path):
    nixpkgs = stand_in_nixpkgs(tmp_path / "nixpkgs")
    other = small.copy_to(project.root).edit(
        '"direct"', f'"dockerTools"\nnix.nixpkgs = "{nixpkgs}"'
    )
    layers = other.build_image(NIX_2_26).layers
    assert {name for name in layers if layers[name] != small.image.layers[name]} <= {"record"}


def test_another_package_moves_little_and_diff_names_it(small, project):
    more = small.copy_to(project.root).edit("- file", "- file\n  - gmpy2", "environment.yml")
    assert "environment.yml" in more.nix_build(check=False).stderr
    layers = more.build_image().layers
    assert more.store_path("abi") == small.store_path("abi")
    moved = {name for name in layers if layers[name] != small.image.layers.get(name)}
    assert {name for name in moved if not name.startswith("wheels-")} <= {
        *("python-links", "record", "root")
    }
    report = more.nixgen("diff", str(small.image.folder), "result", status=1).stdout
    assert "conda-mpfr" in report
    assert "python-prefix" not in report


def test_a_vendor_folder_has_every_package_and_the_file(small, tmp_path):
    small.nixgen("vendor", str(tmp_path / "vendor"))
    assert (tmp_path / "vendor/project/environment.yml").is_file()
    stored = "".join(path.read_text() for path in tmp_path.glob("vendor/store/*.narinfo"))
    stems = [key.rpartition("/")[2] for key in small.lock["prefixes"]["python-conda"]]
    assert any(stem.startswith("libsndfile-") for stem in stems)
    assert [stem for stem in stems if stem not in stored] == []


def test_an_extension_is_compiled_against_condas_torch(project, engine):
    manifest = """
        name = "a"
        image.builder = "direct"
        [python]
        conda = ["pytorch=*=cpu_generic*"]
        [python.extensions.device]
        path = "device"
    """
    files = {
        "device/pyproject.toml": """
            [build-system]
            requires = ["setuptools", "torch"]
            [project]
            name = "device"
            version = "1"
            dependencies = ["torch"]
        """,
        "device/setup.py": """
            from setuptools import setup
            from torch.utils.cpp_extension import BuildExtension, CppExtension
            module = CppExtension("device", ["device.cpp"])
            setup(ext_modules=[module], cmdclass={"build_ext": BuildExtension})
        """,
        "device/device.cpp": """
            #include <Python.h>
            #include <c10/core/Device.h>
            static std::string name = c10::Device("cpu:0").str();
            static PyModuleDef module = {PyModuleDef_HEAD_INIT, "device", name.c_str()};
            PyMODINIT_FUNC PyInit_device() { return PyModule_Create(&module); }
        """,
    }
    image = project.write(manifest, files).build_image()
    code = "import torch, device; print(device.__doc__, (torch.eye(2) @ torch.eye(2)).sum().item())"
    assert engine.run(image, "python", "-c", code) == "cpu:0 2.0"
    assert project.nixgen("run", "python", "-c", code).stdout == "cpu:0 2.0\n"
    assert not [pin for pin in project.lock["python"]["build-packages"] if "torch" in pin]


def test_rdkit_from_conda_and_torch_from_pypi_share_one_numpy(tmp_path, engine):
    project = Project(tmp_path / "project").write(
        """
        name = "a"
        image.builder = "direct"
        [python]
        conda = ["rdkit"]
        packages = ["torch==2.11.0", "numpy"]
        """
    )
    image = project.build_image()
    assert {"conda-rdkit", "python-torch"} <= image.layers.keys()
    assert engine.run(image, "python", "-c", BOTH) == "4 1 1 conda"
    assert project.nixgen("run", "python", "-c", BOTH).stdout == "4 1 1 conda\n"
    listed = json.loads(engine.shell(image, "pip list --format=json 2>/dev/null"))
    assert {"rdkit", "numpy", "torch"} <= {one["name"] for one in listed}
    engine.run(image, "pip", "check")
    # RDPaths.py has the prefix written in it, which is another on the host.
    log = project.nixgen("run", "python", "-Bvc", "import rdkit.RDPaths").stderr
    assert re.search(r"code object from .*RDPaths.*\.pyc", log)
