"""Times building, changing and pushing examples/pytorch with nixgen and with two Dockerfiles."""

import shutil
import statistics
from collections.abc import Iterator
from pathlib import Path

from benchmarks.bases import push_bases
from benchmarks.measuring import (
    EXAMPLE,
    NIXGEN,
    Command,
    Figures,
    isolating_variables,
    run,
    scratch_folder,
)
from nixgen.lock.file import read_lock
from nixgen.nix import find_nix
from nixgen.nix.sandbox import sandboxed_if_possible
from nixgen.oci.images import Registry
from nixgen.oci.tools import host_tool
from nixgen.stack.platforms import HOST_PLATFORM
from support.containers import LIMITS, Podman, output_of, run_in
from support.projects import Project
from support.registries import registry

_ADDED, _ADDED_LATER = "six==1.17.0", "iniconfig==2.1.0"
_INSTALLERS = {"pip": "pip install", "uv": "uv pip install --compile-bytecode"}
_IMPORT = "import time; start = time.monotonic(); import torch; print(time.monotonic() - start)"


def with_nixgen(nixpkgs: str | None) -> Figures:
    with scratch_folder() as folder, registry(folder / "registry") as host:
        project = Project(folder / "project").copy_example("pytorch")
        project.git("init")
        variables, name = isolating_variables(folder), f"{host}/trainer:latest"

        def timed(*commands: Command) -> float:
            return run(*commands, cwd=project.root, **variables).seconds

        lock, push = [NIXGEN, "lock"], [NIXGEN, "push", name]
        figures = {"cold": timed(lock, push)}
        nix = find_nix(str(variables["NIXGEN_STORE"]))
        nix = sandboxed_if_possible(nix, project.root / "nix/seed.tar.xz", ())
        nix_build = [*nix.command, *nix.options, "build", "--max-jobs", "auto"]
        idle = {"lock": ["unshare", "--net", *lock], "build": [*nix_build, "--no-link"]}
        for kind, command in idle.items():
            figures[f"idle {kind}"] = statistics.median(timed(command) for _ in range(9))

        before = _layers(name)
        project.edit('"transformers"', f'"transformers", "{_ADDED}"')
        figures |= {"add": timed(lock, push), "uploaded": _new_megabytes(before, _layers(name))}
        figures["edit"] = statistics.median(timed(push) for _ in _edits(project.root))
        direct = Registry(name, HOST_PLATFORM).digest

        project.edit("[image]", "[image]\ndevel = false")
        timed(lock, push)
        figures["size"] = _new_megabytes({}, _layers(name))
        podman = Podman(folder)
        output_of(*podman.command, "pull", "--tls-verify=false", name)
        figures["import"] = _import_time(podman, name)
        podman.forget_all()

        if nixpkgs:
            project.edit("devel = false", "").edit('"direct"', '"dockerTools"')
            project.edit("[cuda]", f'nix.nixpkgs = "{nixpkgs}"\n[cuda]')
            timed(lock)
            nix_build += ["--out-link", str(folder / "built")]
            image = nix.store_root / "nix/store"

            def built_and_pushed(*first: Command) -> float:
                seconds = timed(*first, nix_build)
                layout = image / (folder / "built").readlink().name
                return seconds + timed([host_tool("crane"), "push", layout, name])

            figures["dockerTools all"] = built_and_pushed()
            assert Registry(name, HOST_PLATFORM).digest == direct, "The packers' images differ"
            project.edit('"transformers"', f'"transformers", "{_ADDED_LATER}"')
            figures["dockerTools add"] = built_and_pushed(lock)
            edits = (built_and_pushed() for _ in _edits(project.root))
            figures["dockerTools edit"] = statistics.median(edits)
        return figures


def with_dockerfile(installer: str) -> Figures:
    lock = read_lock(EXAMPLE)
    assert lock is not None and lock.python is not None
    with (
        scratch_folder() as folder,
        registry(folder / "bases") as bases,
        registry(folder / "registry") as host,
    ):
        push_bases(lock, bases)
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
                [*podman.command, "push", "--tls-verify=false", "--compression-format=gzip", name],
                # Podman keeps its cache mounts there.
                TMPDIR=folder,
            ).seconds

        figures, before = {"cold": timed()}, _layers(name)
        (context / "requirements.txt").write_text("\n".join([*rest, _ADDED]))
        figures |= {"add": timed(), "uploaded": _new_megabytes(before, _layers(name))}
        figures["edit"] = statistics.median(timed() for _ in _edits(context))
        if installer == "uv":
            timed("runtime")
            figures["size"] = _new_megabytes({}, _layers(name))
        figures["import"] = _import_time(podman, name)
        podman.forget_all()
        return figures


def _import_time(podman: Podman, name: str) -> float:
    # The comparison is only fair if the image works. This also fills the page cache.
    run_in(podman, name)
    return statistics.median(float(run_in(podman, name, "python", "-c", _IMPORT)) for _ in range(7))


def _edits(root: Path) -> Iterator[None]:
    for number in range(5):
        with (root / "src/train.py").open("a") as file:
            file.write(f"# edit {number}\n")
        yield


def _layers(name: str) -> dict[str, int]:
    return {layer["digest"]: layer["size"] for layer in Registry(name, HOST_PLATFORM).layers}


def _new_megabytes(before: dict[str, int], after: dict[str, int]) -> float:
    return sum(size for digest, size in after.items() if digest not in before) / 1e6
