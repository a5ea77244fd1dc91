"""Names a running command so that any host can ask later whether it has ended."""

import os
import re
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from urllib.parse import quote, unquote

from attrs import astuple, evolve, frozen

from nixgen.host.programs import ask


@frozen
class Job:
    """A process, a Slurm job, or a process in a Slurm job. What does not apply is empty."""

    user: str
    cluster: str
    slurm_id: str
    host: str
    boot: str
    namespace: str
    pid: str

    @property
    def name(self) -> str:
        """Fit for a file's name."""
        return ",".join(quote(part, safe="") for part in astuple(self))

    @classmethod
    def named(cls, name: str) -> "Job":
        return cls(*map(unquote, name.split(",")))

    def with_all_its_ranks(self) -> "Job":
        return evolve(self, host="", boot="", namespace="", pid="") if self.slurm_id else self

    def __str__(self) -> str:
        if self.slurm_id:
            return f"Slurm job {self.slurm_id}" + f" on {self.cluster}" * bool(self.cluster)
        return f"process {self.pid} on {self.host}"


def this_job() -> Job:
    boot = namespace = ""
    with suppress(OSError):
        boot = Path("/proc/sys/kernel/random/boot_id").read_text()[:8]
        namespace = str(Path("/proc/self/ns/pid").stat().st_ino)
    cluster, slurm_id = (os.environ.get(f"SLURM_{name}", "") for name in ("CLUSTER_NAME", "JOB_ID"))
    user, pid = str(os.getuid()), str(os.getpid())
    return Job(user, cluster, slurm_id, os.uname().nodename, boot, namespace, pid)


@frozen(slots=False)
class Inquiry:
    """Asks Slurm at most once, so it answers only for jobs that started before it was made."""

    def has_ended(self, job: Job) -> bool | None:
        """Returns None if this host cannot tell."""
        here = self.has_ended_here(job)
        if here is not None or not job.slurm_id or self._slurm is None:
            return here
        cluster, queued = self._slurm
        if cluster.lower() != job.cluster.lower():
            return None
        if job.slurm_id in queued:
            return False
        # A site may hide the jobs of other users.
        return True if job.user == self._own.user else None

    def has_ended_here(self, job: Job) -> bool | None:
        own = self._own
        if job.host != own.host or not (job.boot and own.boot):
            return None
        if job.boot != own.boot:
            return True
        if job.namespace != own.namespace:
            return None
        try:
            os.kill(int(job.pid), 0)
        except OSError as error:
            return isinstance(error, ProcessLookupError)
        return False

    @cached_property
    def _own(self) -> Job:
        return this_job()

    @cached_property
    def _slurm(self) -> tuple[str, set[str]] | None:
        """The name of this host's cluster, and its jobs that have not ended."""
        name = re.search(r"^ClusterName\s*= (\S+)", ask("scontrol", "show", "config").stdout, re.M)
        if not name:
            return None
        queue = ask("squeue", "--all", "--noheader", "--format=%A")
        return None if queue.returncode else (name[1], set(queue.stdout.split()))
