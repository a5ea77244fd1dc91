"""What `nixgen clean` and `nixgen doctor` learn from a real Slurm."""

import json
import sys
import time

# Takes the lease that `nixgen run` would, and waits for a file.
JOB = """
import sys, time
from pathlib import Path
from nixgen.workflows.keeping import keep_for_this_job
keep_for_this_job(Path(sys.argv[1]), Path.cwd(), "/nix/store/" + "0" * 32 + "-environment")
while not Path("stop").exists():
    time.sleep(0.1)
"""


def test_a_job_has_one_lease_until_slurm_says_that_it_has_ended(slurm, tmp_path):
    (tmp_path / "job.py").write_text(JOB)
    store = tmp_path / "store"
    variables = {"NIXGEN_STORE": str(store), "XDG_CACHE_HOME": str(tmp_path / "cache")}

    def run(*command):
        # A filter of the user's must not hide the job.
        return slurm.run(*command, cwd=tmp_path, SQUEUE_STATES="PD", **variables)

    def leases():
        return list(store.glob("nix/var/nix/gcroots/nixgen/jobs/*"))

    def wait_until(condition):
        deadline = time.monotonic() + 300
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.2)

    run("sbatch", "-w", "node2", "-n4", f"--wrap=srun {sys.executable} job.py {store}")
    wait_until(leases)
    run("nixgen", "clean", "--jobs-ended")
    assert len(leases()) == 1
    (tmp_path / "stop").touch()
    wait_until(lambda: not slurm.run("squeue", "--noheader", cwd="/"))
    assert len(leases()) == 1
    run("nixgen", "clean")
    assert leases() == []


def test_doctor_finds_pmix_and_apptainer(slurm, tmp_path):
    findings = json.loads(slurm.run("nixgen", "doctor", "--json", cwd=tmp_path))
    found = {finding["subject"]: finding["found"] for finding in findings}
    assert found["slurm"].endswith(", with PMIx")
    assert found["apptainer"][0].isdigit()
    assert "pyxis" not in found
