"""`cuda.compat`, and names that are opened after NVIDIA's hooks have run ldconfig.

The compatibility libraries are real. Where one must start, a stand-in driver is mounted over it.
"""

import json
import os
import subprocess
from pathlib import Path

import pytest

from support.drivers import stand_in_driver
from support.nvidia_hooks import HOOKS, HOST_LDCONFIG, OPEN, meets
from support.projects import NIXGEN

MANIFEST = """
    name = "drivers"
    cuda = { version = "12.8", archs = ["7.5", "8.6"], compat = true }
    image = { builder = "direct", devel = false }

    [native.plugin]
    path = "plugin"
    script = '''
        mkdir -p $out/lib; cd $out/lib
        gcc -shared -xc /dev/null -Wl,-soname,libnccl-net-ofi.so -o libnccl-net-ofi.so
        ln -s libnccl-net-ofi.so libnccl-net.so
        gcc -shared -xc /dev/null -Wl,-soname,libcopied.so.1 -o libcopied.so
        ln -s libnccl-net-ofi.so libblas.so.3
    '''
"""
OLD, NEW = ("470.256.02", 11040), ("580.65.06", 13000)


@pytest.fixture(scope="module")
def compat(module_project):
    module_project.write(MANIFEST, {"plugin/README": ""}).build_image()
    return module_project


@pytest.fixture(scope="module")
def library(compat):
    (path,) = (path for path in compat.image.files if "/cuda-compat/libcuda.so.5" in path)
    return Path(path)


def mounted(source, target):
    return ["--volume", f"{source}:{target}:ro"]


@pytest.mark.parametrize("hook", HOOKS)
@pytest.mark.parametrize(("release", "takes_compat"), [("535.183.01", True), ("580.65.06", False)])
def test_the_hooks_choice_holds(compat, library, podman, tmp_path, hook, release, takes_compat):
    folder, script = HOOKS[hook]
    driver = stand_in_driver(tmp_path, release)
    names = ("libcuda.so.1", "libnccl-net.so", "libcopied.so", "libblas.so.3")
    opening = "".join(f"\n{OPEN} {name}" for name in names)
    output = podman.shell(
        compat.image,
        f"set -- {release[:3]}; {script}{opening}",
        options=[*HOST_LDCONFIG, *mounted(driver, f"{folder}/{driver.name}")],
    )
    # Any other line would be a warning of ldconfig's.
    assert [Path(line).name for line in output.splitlines()] == [
        library.name if takes_compat else driver.name,
        *("libnccl-net-ofi.so", "libcopied.so", "libnccl-net-ofi.so"),
    ]


def test_only_drivers_that_the_libraries_state_or_that_are_newer_may_start(compat):
    stated = compat.lock["cuda-compat"]
    assert 535 in stated["drivers"] and 555 not in stated["drivers"]

    def starts(driver, cuda, brand="Nvidia"):
        return meets(compat.image.env["NVIDIA_REQUIRE_CUDA"], driver=driver, cuda=cuda, brand=brand)

    assert starts("535.183.01", "12.2") and starts("580.65.06", "13.0", "GeForce")
    assert not starts("555.42.02", "12.5") and not starts("535.183.01", "12.2", "GeForce")


@pytest.mark.parametrize(
    ("host", "compat_status", "before", "expected"),
    [
        (OLD, 0, "", "Set LD_LIBRARY_PATH=/usr/local/cuda/compat:/usr/local/nvidia/lib64\n"),
        (OLD, 0, "/usr/local/cuda/compat:", "12.9, through the compatibility libraries"),
        (OLD, 804, "", "do not work with it or this GPU: cuInit gave error 804"),
        (NEW, 803, "", "ok    driver     it serves CUDA up to 13.0\n"),
        (NEW, 803, "/usr/local/cuda/compat:", "error 803. The compatibility libraries were loaded"),
    ],
)
def test_without_a_hook_the_selftest_names_the_variable(
    compat, library, podman, tmp_path, host, compat_status, before, expected
):
    options = [
        *mounted(stand_in_driver(tmp_path, *host), "/usr/local/nvidia/lib64/libcuda.so.1"),
        *mounted(stand_in_driver(tmp_path, "compat", 12090, compat_status), library),
    ]
    works = (host, before) == (NEW, "") or bool(before and not compat_status)
    script = f"LD_LIBRARY_PATH={before}$LD_LIBRARY_PATH nixgen-selftest"
    report = podman.shell(compat.image, script, options=options, status=0 if works else 1)
    assert expected in f"{report}\n"


@pytest.mark.parametrize(
    ("host", "compat_status", "takes_compat"),
    [(("535.183.01", 12020), 0, True), (("535.183.01", 12020), 804, False), (NEW, 0, False)],
)
def test_nixgen_run_chooses_for_itself(
    compat, library, tmp_path, host, compat_status, takes_compat
):
    (tmp_path / "libcuda.so.1").symlink_to(stand_in_driver(tmp_path, *host))
    stand_in = stand_in_driver(tmp_path, "compat", 12090, compat_status)
    # As if inherited from a shell on another node.
    inherited = f"{library.parent}:{tmp_path}"
    chosen = subprocess.check_output(
        [
            *("unshare", "--mount", "sh", "-c", 'mount --bind "$0" "$1"; shift; exec "$@"'),
            *(stand_in, library, *NIXGEN, "run", "printenv", "LD_LIBRARY_PATH"),
        ],
        cwd=compat.root,
        env=os.environ | {"LD_LIBRARY_PATH": inherited},
        text=True,
    )
    assert chosen.strip() == (inherited if takes_compat else str(tmp_path))


def test_doctor_names_the_older_drivers_that_serve(compat, tmp_path):
    (tmp_path / "libcuda.so.1").symlink_to(stand_in_driver(tmp_path, *OLD))
    report = compat.nixgen("doctor", LD_LIBRARY_PATH=tmp_path).stdout
    assert "needs driver 525 or later. With cuda.compat, a data-centre GPU" in report


def test_the_key_compiles_nothing_and_without_it_the_selftest_names_it(compat, podman, tmp_path):
    assert json.loads(compat.nixgen("show", "--json").stdout)["compat-drivers"][0] == "535"
    plain = compat.copy_to(tmp_path / "plain").edit(", compat = true", "")
    image = plain.build_image()
    assert plain.store_path("plugin") == compat.store_path("plugin")
    assert image.env["NVIDIA_REQUIRE_CUDA"] == "cuda>=12.0"
    driver = mounted(stand_in_driver(tmp_path, *OLD), "/usr/lib64/libcuda.so.1")
    assert "set cuda.compat = true" in podman.run(
        image, "nixgen-selftest", options=driver, status=1
    )
