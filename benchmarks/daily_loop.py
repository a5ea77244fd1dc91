"""Times building, changing and pushing examples/pytorch with nixgen and with two Dockerfiles."""

import shutil
import statistics
from collections.abc import Iterator
from pathlib import Path

from attrs import frozen

from benchmarks.bases import push_bases
from benchmarks.measuring import (
    EXAMPLE,
    NIXGEN,
    Command,
    Row,
    isolating_variables,
    run,
    scratch_folder,
)
from nixgen.lock.file import read_lock
from nixgen.lock.model import Lock
from nixgen.nix import find_nix
from nixgen.oci.images import Registry
from nixgen.stack.platforms import HOST_PLATFORM
from support.containers import LIMITS, Podman
from support.projects import Project
from support.registries import registry

_ADDED = "six==1.17.0"
_INSTALLERS = {"pip": "pip install", "uv": "uv pip install --compile-bytecode"}


@frozen
class LoopResult:
    cold: float
    add: float
    edit: float
    uploaded_share: float
    """The share of the image's bytes that was uploaded after adding the package."""
    runtime_bytes: int | None


def daily_loop() -> Iterator[Row]:
    lock = read_lock(EXAMPLE)
    assert lock is not None
    with scratch_folder() as folder, registry(folder / "bases") as bases:
        push_bases(lock, bases)
        pip, uv = (_with_dockerfile(name, lock, bases) for name in _INSTALLERS)
    ours, lock_seconds, build_seconds = _with_nixgen()

    def times(step: str) -> str:
        seconds = (getattr(loop, step) for loop in (ours, pip, uv))
        return "nixgen {:.1f} s, pip {:.1f} s, uv {:.1f} s".format(*seconds)

    is_met = ours.cold <= min(pip.cold / 2, uv.cold)
    yield Row("Cold build and push", times("cold"), "Half of pip's, and at most uv's", is_met)
    is_met = ours.add * 10 <= pip.add
    yield Row("Add a package, lock, build and push", times("add"), "A tenth of pip's", is_met)
    shares = "nixgen {:.2%}, pip {:.2%}, uv {:.2%}".format(
        *(loop.uploaded_share for loop in (ours, pip, uv))
    )
    yield Row("What that uploads", shares, "Under 1% of the image", ours.uploaded_share < 0.01)
    is_met = ours.edit <= min(pip.edit, uv.edit)
    yield Row("Edit a file, build and push", times("edit"), "At most the Dockerfile's", is_met)
    yield Row("`lock`, nothing changed", f"{lock_seconds:.2f} s", "Under 0.3 s", lock_seconds < 0.3)
    yield Row("`nix build`, the same", f"{build_seconds:.2f} s", "Under 1 s", build_seconds < 1)
    assert ours.runtime_bytes and uv.runtime_bytes
    sizes = f"nixgen {ours.runtime_bytes / 1e6:,.0f} MB, uv {uv.runtime_bytes / 1e6:,.0f} MB"
    is_met = ours.runtime_bytes <= uv.runtime_bytes
    yield Row("Compressed size, `devel = false`", sizes, "At most the Dockerfile's", is_met)


def _with_nixgen() -> tuple[LoopResult, float, float]:
    with scratch_folder() as folder, registry(folder / "registry") as host:
        project = Project(folder / "project").copy_example("pytorch")
        project.git("init")
        variables, name = isolating_variables(folder), f"{host}/trainer:latest"

        def timed(*commands: Command) -> float:
            return run(*commands, cwd=project.root, **variables).seconds

        lock, push = [NIXGEN, "lock"], [NIXGEN, "push", name]
        cold = timed(lock, push)
        nix = find_nix(str(variables["NIXGEN_STORE"]))
        unchanged = [
            statistics.median(timed(command) for _ in range(9))
            for command in (
                ["unshare", "--net", *lock],
                [*nix.command, *nix.options, "build", "--no-link"],
            )
        ]

        before = _layers(name)
        project.edit('"transformers"', f'"transformers", "{_ADDED}"')
        add, share = timed(lock, push), _new_share(before, _layers(name))
        edit = statistics.median(timed(push) for _ in _edits(project.root))
        timed([NIXGEN, "run", "python", "src/train.py"])
        project.edit("[image]", "[image]\ndevel = false")
        timed(lock, push)
        return (
            LoopResult(cold, add, edit, share, sum(_layers(name).values())),
            unchanged[0],
            unchanged[1],
        )


def _with_dockerfile(installer: str, lock: Lock, bases: str) -> LoopResult:
    assert lock.python is not None
    with scratch_folder() as folder, registry(folder / "registry") as host:
        context = Project(folder / "context").copy_example("pytorch").root
        shutil.copy(Path(__file__).with_name("Dockerfile"), context)
        first = lock.python.packages["fused-swiglu"].build_requires
        rest = [p.pin for p in lock.python.packages.values() if p.wheel and p.pin not in first]
        (context / "torch.txt").write_text("\n".join(first))
        (context / "requirements.txt").write_text("\n".join(rest))
        podman, name = Podman(folder), f"{host}/trainer:latest"
        arguments = [f"--build-arg=BASES={bases}", f"--build-arg=INSTALL={_INSTALLERS[installer]}"]

        def timed(target: str = "devel") -> float:
            options = ["--network=host", "--tls-verify=false", f"--target={target}", f"-t={name}"]
            return run(
                [*podman.command, "build", *LIMITS, *arguments, *options, context],
                [*podman.command, "push", "--tls-verify=false", "--compression-format=zstd", name],
                # Podman keeps its cache mounts there.
                TMPDIR=folder,
            ).seconds

        cold, before = timed(), _layers(name)
        (context / "requirements.txt").write_text("\n".join([*rest, _ADDED]))
        add, share = timed(), _new_share(before, _layers(name))
        edit = statistics.median(timed() for _ in _edits(context))
        # The comparison is only fair if the Dockerfile's image works.
        run([*podman.command, "run", "--rm", "--network=none", *LIMITS, name])
        if installer == "uv":
            timed("runtime")
        size = sum(_layers(name).values()) if installer == "uv" else None
        podman.forget_all()
        return LoopResult(cold, add, edit, share, size)


def _edits(root: Path) -> Iterator[None]:
    for number in range(3):
        with (root / "src/train.py").open("a") as file:
            file.write(f"# edit {number}\n")
        yield


def _layers(name: str) -> dict[str, int]:
    return {layer["digest"]: layer["size"] for layer in Registry(name, HOST_PLATFORM).layers}


def _new_share(before: dict[str, int], after: dict[str, int]) -> float:
    return sum(size for digest, size in after.items() if digest not in before) / sum(after.values())
