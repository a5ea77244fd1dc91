"""`srun --mpi=pmix` makes one job of the image's ranks, with no variable for the user to set."""

import re

import pytest

from support.projects import Project
from support.slurm import QUICK_SIF, two_nodes

# Large enough that ranks on one node try to read each other's memory.
PROGRAM = """
    import array, socket
    from mpi4py import MPI

    world = MPI.COMM_WORLD
    values = array.array("i", [world.rank + 1]) * 2**20
    world.Allreduce(MPI.IN_PLACE, values)
    print(f"rank {world.rank} of {world.size} on {socket.gethostname()}: {set(values)}")
"""
LAUNCHERS = {
    "apptainer": ("apptainer", "--silent", "exec", "image.sif"),
    "nixgen run": ("nixgen", "run"),
}
ON_TWO_NODES = ["rank 0 of 2 on node1: {3}", "rank 1 of 2 on node2: {3}"]
ON_ONE_NODE = ["rank 0 of 2 on node1: {3}", "rank 1 of 2 on node1: {3}"]
# OpenMPI 4 says that it copies through shared memory instead.
SLOWER_COPIES = re.compile(r"-+\nWARNING: The default btl_vader_single_copy.*?\n-+\n", re.S)

each_launcher = pytest.mark.parametrize("launcher", LAUNCHERS.values(), ids=LAUNCHERS)
each_build = pytest.mark.parametrize("build", ["from_conda", "from_source"])


def exported(project):
    project.write(files={"sum.py": PROGRAM}).nixgen("lock")
    project.nixgen("export", "-o", "image.sif", **QUICK_SIF)
    project.nixgen("run", "true")
    yield project
    (project.root / "image.sif").unlink()


@pytest.fixture(scope="module")
def from_conda(tmp_path_factory):
    """OpenMPI 5, whose PMIx is newer than Debian 12's."""
    yield from exported(
        Project(tmp_path_factory.mktemp("conda")).write("""
            name = "from-conda"
            openmpi.version = "5.0.8"
            python.packages = ["mpi4py"]
            image.builder = "direct"
        """)
    )


@pytest.fixture(scope="module")
def from_source(tmp_path_factory):
    """OpenMPI 4, whose PMIx is older: examples/multinode without torch."""
    project = Project(tmp_path_factory.mktemp("source")).copy_example("multinode")
    project.edit("[cuda]", '[cuda]\nversion = "12.8"').edit('"torch==2.8.0", ', "")
    yield from exported(project.edit("[image]", "[image]\ndevel = false"))


def srun(cluster, project, launcher, nodes, **env):
    """All that the ranks print, so that a complaint from PMIx fails the test too."""
    # These nodes have no driver, which a CUDA-aware OpenMPI 4 would rightly say.
    env["OMPI_MCA_opal_warn_on_missing_libcuda"] = "0"
    options = ("--quiet", "--mpi=pmix", "--ntasks=2", f"--nodelist=node[1-{nodes}]")
    output = cluster.run("srun", *options, *launcher, "python", "sum.py", cwd=project.root, **env)
    lines = SLOWER_COPIES.sub("", output).splitlines()
    return sorted(line for line in lines if "without a sandbox" not in line)


@each_build
@each_launcher
def test_two_ranks_are_one_job_on_one_node_and_on_two(slurm, request, build, launcher):
    project = request.getfixturevalue(build)
    assert srun(slurm, project, launcher, nodes=1) == ON_ONE_NODE
    assert srun(slurm, project, launcher, nodes=2) == ON_TWO_NODES


@each_build
def test_doing_without_credentials_is_the_users_choice(request, build, tmp_path_factory):
    project = request.getfixturevalue(build)
    with two_nodes(tmp_path_factory, PMIX_MCA_psec="none") as cluster:
        offered = cluster.run("srun", "--mpi=pmix", "printenv", "PMIX_SECURITY_MODE", cwd="/")
        assert offered == "none\n"
        # The job must fail, and not run each rank as a job of one.
        with pytest.raises(AssertionError, match=r"(?i)pmi"):
            print(srun(cluster, project, LAUNCHERS["apptainer"], nodes=2))
        chosen = {"APPTAINERENV_PMIX_MCA_psec": "none"}
        assert srun(cluster, project, LAUNCHERS["apptainer"], nodes=2, **chosen) == ON_TWO_NODES


def test_ucx_shares_memory_between_two_containers(slurm, from_conda):
    """OpenMPI chooses UCX by itself only where there is InfiniBand."""
    ucx = {"OMPI_MCA_pml": "ucx", "OMPI_MCA_pml_ucx_tls": "any", "OMPI_MCA_pml_ucx_devices": "any"}
    assert srun(slurm, from_conda, LAUNCHERS["apptainer"], nodes=1, **ucx) == ON_ONE_NODE


@each_build
@pytest.mark.parametrize("mpi", ["none", "pmix"])
def test_the_selftest_passes_on_every_node_of_a_job(slurm, request, build, mpi):
    command = ("srun", "--nodes=2", f"--mpi={mpi}", *LAUNCHERS["apptainer"], "nixgen-selftest")
    report = slurm.run(*command, "--no-gpu", cwd=request.getfixturevalue(build).root)
    assert report.count("mpirun starts two ranks") == 2
