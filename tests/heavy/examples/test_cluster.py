"""examples/cluster trains on two nodes, on the CPU, by each of its launchers that can run here."""

import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.kubernetes import pods_for
from support.networks import ADDRESSES
from support.projects import REPOSITORY
from support.slurm import NODES, QUICK_SIF
from support.tools import conda_programs

EXAMPLE = REPOSITORY / "examples/cluster"


@pytest.fixture(scope="module")
def example(module_project):
    module_project.copy_example("cluster").nixgen("lock")
    return module_project


@pytest.fixture(scope="module")
def sif(example):
    example.nixgen("export", "-o", "cluster.sif", **QUICK_SIF)
    yield example.root / "cluster.sif"
    (example.root / "cluster.sif").unlink()


def assert_it_trained(output, ranks_a_node=2):
    losses = [float(loss) for loss in re.findall(r"^step \d+: loss (\S+)", output, re.M)]
    assert len(losses) == 5, output
    assert losses[-1] < losses[0] / 50
    size = len(NODES) * ranks_a_node
    reports = re.findall(rf"^rank \d of {size} on (\w+) with gloo: weights (\S+)", output, re.M)
    assert sorted(host for host, _ in reports) == sorted(NODES * ranks_a_node)
    assert len({weights for _, weights in reports}) == 1


def test_locking_keeps_the_committed_lock_and_nothing_is_compiled(example):
    assert (example.root / "nixgen.lock").read_bytes() == (EXAMPLE / "nixgen.lock").read_bytes()
    assert not example.lock.get("libraries")
    assert not [name for name, one in example.lock["python"]["packages"].items() if "build" in one]


def test_the_script_for_nixgen_run_trains(example, slurm):
    example.nixgen("run", "true")
    assert_it_trained(slurm.submit("nixgen-run.sbatch", cwd=example.root))


def test_a_job_with_no_gpus_has_one_rank_on_each_node(example, slurm):
    example.nixgen("run", "true")
    output = slurm.submit("nixgen-run.sbatch", "--gpus-per-node=0", cwd=example.root)
    assert_it_trained(output, ranks_a_node=1)


def test_no_thread_of_gloo_outlives_the_training(example, slurm):
    """One that does aborts the rank now and then, as Python exits."""
    script = "import os, train; os.system(f'cat /proc/{os.getpid()}/task/*/comm')"
    alone = {"RANK": "0", "WORLD_SIZE": "1", "MASTER_ADDR": NODES[0], "MASTER_PORT": "29500"}
    output = slurm.run("nixgen", "run", "python", "-B", "-c", script, cwd=example.root, **alone)
    threads = output.partition("weights")[2]
    assert "python" in threads and "gloo" not in threads


def test_the_script_for_apptainer_trains(example, sif, slurm):
    assert_it_trained(slurm.submit("apptainer.sbatch", cwd=example.root))


def test_the_scripts_pass_shellcheck_and_differ_only_in_how_they_enter_the_image():
    """So the script for pyxis, which no registry has, gains from the runs of the others."""
    scripts = sorted(EXAMPLE.glob("*.sbatch"))
    subprocess.run([conda_programs("shellcheck") / "shellcheck", *scripts], check=True)
    own = r"^# .*\n|^  (apptainer|nixgen|--container-image).*\n|/workspace/"
    assert len(scripts) == 3
    assert len({re.sub(own, "", script.read_text(), flags=re.M) for script in scripts}) == 1


def test_the_commands_of_the_pods_that_kubernetes_makes_train(sif, slurm, tmp_path):
    """Kubernetes' own servers make the pods. Apptainer and /etc/hosts stand in for the rest."""
    pods = pods_for(EXAMPLE / "kubernetes.yaml", tmp_path)
    known = zip([*ADDRESSES, *ADDRESSES], [*NODES, *(pod.name_in_dns for pod in pods)], strict=True)
    hosts = tmp_path / "hosts"
    hosts.write_text("127.0.0.1 localhost\n" + "".join(f"{a} {name}\n" for a, name in known))

    def start(node, pod):
        enter = ("apptainer", "exec", "--cleanenv", f"--bind={hosts}:/etc/hosts", sif)
        return slurm.run("srun", f"--nodelist={node}", *enter, *pod.command, cwd=tmp_path)

    with ThreadPoolExecutor() as threads:
        assert_it_trained("".join(threads.map(start, NODES, pods)))
