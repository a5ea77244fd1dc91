"""UCX from its real source and from conda-forge, with OpenMPI on it. GDRCopy is a stand-in."""

import re

import pytest

from nixgen.recipes.libraries.base import OLDER_C
from support.drivers import stand_in_driver
from support.networks import launch_on_two_hosts
from support.sboms import valid_sbom

# OpenMPI is unoptimised and has no file I/O, to save time.
MANIFEST = f"""
    name = "ucx"
    cuda = {{ version = "12.8", archs = ["8.0", "9.0"] }}
    gdrcopy.path = "gdrcopy"
    ucx.url = "mirror://debian/pool/main/u/ucx/ucx_1.13.1.orig.tar.xz"

    [openmpi]
    url = "mirror://debian/pool/main/o/openmpi/openmpi_4.1.4.orig.tar.xz"
    env.CFLAGS = "{OLDER_C} -O0"
    configure-flags = ["--disable-io-romio", "--disable-io-ompio", "--enable-mca-no-build=op-avx"]

    [native.sum]
    path = "sum"
    script = "mkdir ${{out}}/bin; ${{openmpi}}/bin/mpicc sum.c -o ${{out}}/bin/mpi-sum"

    [image]
    builder = "direct"
    devel = false
    ssh.pdsh = false
    cmd = ["/usr/sbin/sshd", "-De"]
"""
SUM = r"""
    #include <mpi.h>
    #include <stdio.h>
    int main(void) {
      int rank, sum, length;
      char host[MPI_MAX_PROCESSOR_NAME];
      MPI_Init(NULL, NULL);
      MPI_Comm_rank(MPI_COMM_WORLD, &rank);
      MPI_Get_processor_name(host, &length);
      MPI_Allreduce(&(int){rank + 20}, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
      printf("%s has %d\n", host, sum);
      return MPI_Finalize();
    }
"""
# OpenMPI takes UCX by itself only where there is InfiniBand.
ONLY_UCX = "--mca pml ucx --mca pml_ucx_tls any --mca pml_ucx_devices any --mca btl self"


@pytest.fixture(scope="module")
def compiled(module_project):
    module_project.copy_stand_in("gdrcopy").write(MANIFEST, {"sum/sum.c": SUM}).build_image()
    return module_project


def test_openmpi_sums_between_two_containers_over_ucx_alone(compiled, podman, tmp_path):
    mpirun = f"timeout 60 mpirun -H {{hosts}} {ONLY_UCX}"
    command = f"""
        {mpirun} -x UCX_TLS=tcp,self mpi-sum
        {mpirun} -x UCX_TLS=self mpi-sum >/dev/null 2>&1 || echo "no way without UCX's tcp"
    """
    output = launch_on_two_hosts(podman, compiled.image, tmp_path, command)
    assert {"launcher has 41", "worker has 41", "no way without UCX's tcp"} <= {*output.split("\n")}


def test_the_image_has_one_ucx_with_verbs_cuda_and_gdrcopy(compiled, podman):
    ucx, files = compiled.store_path("ucx"), compiled.image.files
    copies = [path for path in files if "/libucp.so" in path and files[path][0] == b"0"]
    assert copies == [f"{ucx}/lib/libucp.so.0.0.0"]
    settings = podman.run(compiled.image, "ucx_info", "-b")
    for feature in ("HAVE_IB", "HAVE_TL_RC", "HAVE_MLX5_DV", "HAVE_CUDA", "ENABLE_MT"):
        assert [feature, "1"] in [line.split()[1:] for line in settings.splitlines()]
    module = podman.shell(compiled.image, f"ldd {ucx}/lib/ucx/libuct_cuda_gdrcopy.so.0")
    assert f"{compiled.store_path('gdrcopy')}/lib/libgdrapi.so.2" in module
    licenses = {one["name"]: str(one.get("licenses")) for one in valid_sbom(compiled)["components"]}
    assert "BSD-3-Clause" in licenses["ucx"] and "MIT" in licenses["gdrcopy"]


def test_the_selftest_passes_in_the_image_and_on_the_host(compiled, podman):
    report = podman.run(compiled.image, "nixgen-selftest", "--no-gpu")
    assert "OpenMPI 4.1.4, CUDA-aware, on UCX; mpirun starts two ranks" in report
    assert f"ok    ucx        {compiled.store_path('ucx')}/lib/libucp.so" in report
    assert re.search("ok    transports .*posix self sysv", report)
    assert f"ok    gdrcopy    {compiled.store_path('gdrcopy')}/lib/libgdrapi.so.2.5" in report
    # UCX and mpirun listen on every interface.
    alone = ("unshare", "--net", "sh", "-c", "ip link set lo up; nixgen-selftest --no-gpu")
    on_host = compiled.nixgen("run", *alone).stdout
    assert "ok    gdrcopy" in on_host and "ok    ucx" in on_host


@pytest.mark.parametrize(
    ("before", "expected"),
    [
        ("", "skip  gdrdrv     no /dev/gdrdrv"),
        ("touch /dev/gdrdrv;", "ok    gdrdrv"),
        ("mkdir /dev/gdrdrv;", "FAIL  gdrdrv     GDRCopy cannot use /dev/gdrdrv: error opening"),
    ],
)
def test_with_a_driver_the_selftest_tries_the_devices(compiled, podman, tmp_path, before, expected):
    options = ["--volume", f"{stand_in_driver(tmp_path)}:/usr/lib64/libcuda.so.1:ro"]
    report = podman.shell(compiled.image, f"{before} nixgen-selftest", options=options, status=1)
    assert expected in report
    assert "FAIL  ucx-cuda   UCX cannot reach GPU memory" in report


def test_libfabric_links_to_gdrcopy(project, podman):
    image = (
        project.copy_stand_in("gdrcopy")
        .write("""
        name = "fabric"
        cuda = { version = "12.8", archs = ["8.0", "9.0"] }
        gdrcopy.path = "gdrcopy"
        image = { builder = "direct", devel = false }

        [libfabric]
        url = "mirror://debian/pool/main/libf/libfabric/libfabric_2.1.0.orig.tar.xz"
        providers = ["shm"]
        configure-flags = ["CFLAGS=-O0"]
    """)
        .build_image()
    )
    loaded = podman.shell(image, "ldd $(which fi_info)")
    assert f"{project.store_path('gdrcopy')}/lib/libgdrapi.so.2" in loaded


def test_condas_ucx_serves_condas_openmpi_without_compiling(project, podman):
    project.write("""
        name = "from-conda"
        cuda = { version = "12.8", archs = ["8.0", "9.0"] }
        ucx.version = "1.19"
        openmpi.version = "5.0.8"
        system.apt = ["ucx-utils"]
        image = { builder = "direct", devel = false }
    """)
    assert "Will compile" not in project.nixgen("lock").stdout
    image = project.build_image()
    copies = [p for p, facts in image.files.items() if "/libucp.so" in p and facts[0] == b"0"]
    assert copies == [f"{project.store_path('ucx')}/lib/libucp.so.0.0.0"]
    report = podman.run(image, "nixgen-selftest", "--no-gpu")
    assert "on UCX; mpirun starts two ranks" in report and "ok    transports" in report


def test_a_native_ucx_still_locks_beside_condas_and_the_lock_says_so(project):
    project.write('name = "a"\nopenmpi.version = "5.0.8"\nnative.ucx.version = "1.19.1"')
    assert "second ucx" not in project.nixgen("lock").stderr
    project.edit('version = "1.19.1"', 'path = "ucx"\nnative.ucx.script = "true"')
    (project.root / "ucx").mkdir()
    (project.root / "ucx/README").touch()
    warnings = project.nixgen("lock").stderr
    assert "openmpi brings a second ucx" in warnings and "write [ucx] in place of" in warnings


@pytest.mark.parametrize(
    ("served", "change", "wanted"),
    [
        ('ucx.version = "1.19.0"', ('0"', '0-rc1"'), "download/v1.19.0-rc1/ucx-1.19.0.tar.gz"),
        ('openmpi.version = "5.0.8"', ('8"', '8-rc1"'), "openmpi-5.0.8-rc1.tar.gz"),
        (
            'ucx.version = "1.19"\nopenmpi = { version = "5.0.8", ucx = true }',
            ("true", "false"),
            "v5.0/openmpi-5.0.8.tar.gz",
        ),
    ],
)
def test_condas_build_is_not_taken_for_what_it_is_not(project, served, change, wanted):
    assert "Will compile" not in project.write(f'name = "a"\n{served}').nixgen("lock").stdout
    # Upstream is out of reach, but the address shows that its source is wanted.
    assert wanted in project.edit(*change).nixgen("lock", "--offline", status=2).stderr


def test_a_source_that_is_not_ucx_is_refused(project):
    project.write('name = "a"\nucx.path = "outer"', {"outer/ucx/configure.ac": "AC_INIT"})
    errors = project.nixgen("lock", status=2).stderr
    assert "nixgen.toml:2: ucx: this source has no configure.ac" in errors
    assert "Will compile ucx" in project.edit("outer", "outer/ucx").nixgen("lock").stdout
