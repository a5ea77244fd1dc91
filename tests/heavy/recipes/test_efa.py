"""Each way in which NCCL would take sockets although the manifest asks for EFA.

libfabric is real, and so is the NCCL of NVIDIA's wheel. The plugin is a stand-in, and so is
the NCCL that is started, as the real one needs a GPU.
"""

import pytest

from support.drivers import stand_in_driver
from support.nvidia_hooks import HOST_LDCONFIG

MANIFEST = """
    name = "efa"
    cuda = { version = "12.8", archs = ["8.0", "9.0"] }
    nccl.path = "nccl"
    libfabric.url = "mirror://debian/pool/main/libf/libfabric/libfabric_2.1.0.orig.tar.xz"
    aws-ofi-nccl.path = "plugin"
    image = { builder = "direct", devel = false }
"""
SOCKETS = "NCCL would not use EFA, but sockets: "


@pytest.fixture(scope="module")
def efa(module_project):
    module_project.copy_stand_in("nccl").copy_stand_in("aws_ofi_nccl/current", "plugin")
    module_project.write(MANIFEST).build_image()
    return module_project


def test_the_plugin_is_found_after_the_hosts_ldconfig_and_on_the_bare_host(efa, podman):
    script = (
        "/host-ldconfig; ldconfig -p | grep -c libnccl-net.so || true; nixgen-selftest --no-gpu"
    )
    report = podman.shell(efa.image, script, options=HOST_LDCONFIG)
    found = f"ok    plugin     {efa.store_path('aws-ofi-nccl')}/lib/libnccl-net-ofi.so"
    assert report.startswith("0\n") and found in report
    assert found in efa.nixgen("run", "nixgen-selftest", "--no-gpu").stdout


@pytest.mark.parametrize(
    ("before", "expected"),
    [
        ("NCCL_NET=Socket", "NCCL would not use EFA, as NCCL_NET is Socket"),
        ("echo NCCL_NET=IB > /etc/nccl.conf; env -u HOME", "as NCCL_NET is IB"),
        ("echo NCCL_NET_PLUGIN=none > ~/.nccl.conf;", f"{SOCKETS}NCCL_NET_PLUGIN is none"),
        ("NCCL_NET_PLUGIN=spcx", "libnccl-net-spcx.so: cannot open"),
        ("FI_PROVIDER=tcp,shm", f"{SOCKETS}FI_PROVIDER is tcp,shm"),
        ("FI_PROVIDER=^efa", f"{SOCKETS}FI_PROVIDER is ^efa"),
        ("rm /lib64/libnccl-net.so; ldconfig;", f"{SOCKETS}libnccl-net.so: cannot open"),
    ],
)
def test_a_setting_or_a_missing_plugin_fails_without_a_gpu(efa, podman, before, expected):
    assert expected in podman.shell(efa.image, f"{before} nixgen-selftest --no-gpu", status=1)


@pytest.mark.parametrize(
    "command",
    [
        "NCCL_NET_PLUGIN=ofi NCCL_NET=Libfabric FI_PROVIDER=^verbs nixgen-selftest --no-gpu",
        "echo NCCL_NET=Socket > /etc/nccl.conf; NCCL_NET=OFI nixgen-selftest --no-gpu",
        "NCCL_NET=Socket NCCL_NET_PLUGIN=none nixgen-selftest --no-gpu --no-efa",
    ],
)
def test_settings_that_allow_efa_or_waive_it_pass(efa, podman, command):
    assert "ok    plugin" in podman.shell(efa.image, command)


@pytest.mark.parametrize(
    ("provider", "expected"),
    [
        (None, f"FAIL  network    {SOCKETS}it chose Socket, after: WARN NET/OFI No eligible"),
        ("tcp", f"FAIL  network    {SOCKETS}the plugin chose libfabric's provider tcp"),
        ("efa", "ok    network    NCCL uses Libfabric, with the provider efa"),
    ],
)
def test_with_a_gpu_nccl_itself_is_asked(efa, podman, tmp_path, provider, expected):
    options = ["--volume", f"{stand_in_driver(tmp_path)}:/usr/lib64/libcuda.so.1:ro"]
    options += ["--env", f"STAND_IN_PROVIDER={provider}"] * bool(provider)
    report = podman.run(efa.image, "nixgen-selftest", options=options, status=1)
    assert expected in report
    assert "FAIL  efa        no device, so NCCL would take sockets" in report


def test_the_real_nccl_in_a_wheel_has_dropped_an_old_plugins_interface(efa, podman, tmp_path):
    project = efa.copy_to(tmp_path).edit('nccl.path = "nccl"\n', "")
    project.edit("image =", 'python.packages = ["nvidia-nccl-cu12==2.27.3"]\nimage =')
    assert "ok    plugin" in podman.run(project.build_image(), "nixgen-selftest", "--no-gpu")
    image = project.edit("_v10", "_v4", "plugin/plugin.cpp").build_image()
    report = podman.run(image, "nixgen-selftest", "--no-gpu", status=1)
    assert "nvidia/nccl/lib/libnccl.so.2 has dropped the interfaces" in report


def test_an_installer_without_a_plugin_fails(efa, podman, tmp_path):
    project = efa.copy_to(tmp_path).edit('aws-ofi-nccl.path = "plugin"', 'efa.installer = "1.37.0"')
    report = podman.run(project.build_image(), "nixgen-selftest", "--no-gpu", status=1)
    assert "NCCL would take sockets, as the manifest lacks [aws-ofi-nccl]" in report
