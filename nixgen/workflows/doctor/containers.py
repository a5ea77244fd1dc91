"""Which container runtimes this host has, and the command that makes the image for each."""

import re
from collections.abc import Iterator
from shutil import which

from nixgen.host.programs import ask
from nixgen.workflows.doctor.finding import Finding

_FOR_ENROOT = "`nixgen export -o image.sqsh`"
_FOR_APPTAINER = "`nixgen export -o image.sif`, then `{} run --nv image.sif`."
# For each program, the argument that prints its version, and how to use it.
_RUNTIMES = {
    "enroot": ("version", f"{_FOR_ENROOT}, then `enroot start image.sqsh`."),
    "apptainer": ("--version", _FOR_APPTAINER.format("apptainer")),
    "singularity": ("--version", _FOR_APPTAINER.format("singularity")),
    "podman": ("--version", "`nixgen load`, or `nixgen push REF` for other hosts."),
    "docker": ("--version", "`nixgen load --engine docker`, or `nixgen push REF` for other hosts."),
}


def check_containers() -> Iterator[Finding]:
    findings = [*_check_slurm(), *_check_runtimes()]
    yield from findings
    if all(finding.subject == "slurm" for finding in findings):
        way_out = (
            "`nixgen run` needs none, and `nixgen push REF` serves other hosts."
            " A cluster may have one in `module avail`, or only on its compute nodes."
        )
        yield Finding("note", "containers", "no runtime here", way_out)


def _check_runtimes() -> Iterator[Finding]:
    for program, (option, use) in _RUNTIMES.items():
        if path := which(program):
            said = ask(path, option).stdout
            # Apptainer also installs itself as `singularity`, and Podman as `docker`.
            others = [name for name in _RUNTIMES if name != program and name in said.lower()]
            if not any(map(which, others)):
                yield Finding("ok", program, _version_in(said) or path, use)


def _check_slurm() -> Iterator[Finding]:
    if not which("srun"):
        return
    answer = ask("srun", "--mpi=list")
    if answer.returncode:
        reason = answer.stderr.strip().rpartition("\n")[2] or "it does not answer"
        yield Finding("note", "slurm", f"srun is here, but: {reason}")
        return
    version = _version_in(ask("srun", "--version").stdout)
    # Releases differ in the stream, and in whether a line starts with `srun:`.
    if re.search(r"^(srun:)?\s*pmix(_v\d+)?$", answer.stdout + answer.stderr, re.M):
        yield Finding(
            "ok", "slurm", f"{version}, with PMIx", "`srun --mpi=pmix` starts MPI programs."
        )
    else:
        way_out = "torchrun needs none. Start an MPI program with the image's `mpirun`."
        yield Finding("note", "slurm", f"{version}, without PMIx", way_out)
    if "--container-image" in ask("srun", "--help").stdout:
        use = f"{_FOR_ENROOT}, then `srun --container-image ./image.sqsh`."
        yield Finding("ok", "pyxis", "srun has its options", use)


def _version_in(text: str) -> str:
    found = re.search(r"\d+(\.\d+)+", text)
    return found[0] if found else ""
