"""The checks of `nixgen doctor`."""

import os
import platform
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from attrs import evolve, frozen
from rich.filesize import decimal

from nixgen.errors import NixgenError
from nixgen.flake.seed import seed_archive
from nixgen.flake.write import SEED
from nixgen.host.driver import Driver, find_driver
from nixgen.lock.file import read_lock
from nixgen.lock.model import Lock
from nixgen.net.download import DownloadError
from nixgen.nix import Nix, find_nix, installed_nix
from nixgen.nix.sandbox import working_sandbox
from nixgen.oci.engines import ENGINES
from nixgen.overlays.steps.lib.gpu_targets import serves
from nixgen.overlays.steps.lib.machine import usable_gib
from nixgen.pins import pinned_bootstrap, pinned_tools
from nixgen.stack import archs, cuda
from nixgen.stack.platforms import HOST_PLATFORM

# Enough for an image with torch: its downloads, its store paths and its layers.
_ENOUGH_BYTES = 20 * 10**9


@frozen
class Finding:
    status: Literal["ok", "note", "FAIL"]
    """A "note" is a shortcoming that does not stop a build."""
    subject: str
    found: str
    way_out: str = ""


def examine(folder: Path) -> Iterator[Finding]:
    """Checks this host. If `folder` has a lock, also checks that the driver and GPUs suit it."""
    lock = read_lock(folder)
    yield _check_cpu()
    try:
        yield from _check_nix(folder)
    except NixgenError as error:
        yield Finding("FAIL", "nix", error.cause, error.way_out)
    yield from _check_programs()
    yield from _check_driver(find_driver(), lock)


def _check_cpu() -> Finding:
    kind = f"{platform.system()} on {platform.machine()}"
    if kind != f"Linux on {HOST_PLATFORM.machine}":
        return Finding("FAIL", "cpu", kind, f"Use Linux on {HOST_PLATFORM.title}.")
    baseline = HOST_PLATFORM.baseline
    flags = Path("/proc/cpuinfo").read_text().split()
    if missing := [flag for flag in HOST_PLATFORM.baseline_cpu_flags if flag not in flags]:
        way_out = (
            f"The image's glibc needs {baseline}. In a virtual machine, pass the host's CPU on."
        )
        return Finding("FAIL", "cpu", f"it lacks {', '.join(missing)}", way_out)
    cores = len(os.sched_getaffinity(0))
    return Finding("ok", "cpu", f"{baseline}, {cores} cores, {usable_gib():.0f} GiB of memory")


def _check_nix(folder: Path) -> Iterator[Finding]:
    if installed_nix() is None:
        way_out = "Install Nix, or let `nixgen build` download nix-portable."
        yield Finding("note", "nix", "none", way_out)
        return
    nix = find_nix()
    yield Finding("ok", "nix", "{}.{}, {}".format(*nix.version, nix.command[0]))
    yield _check_flakes(nix)
    yield _check_disk(nix)
    yield _check_sandbox(nix, folder / SEED)


def _check_sandbox(nix: Nix, project_seed: Path) -> Finding:
    with tempfile.NamedTemporaryFile() as scratch:
        seed = project_seed.resolve() if project_seed.exists() else Path(scratch.name)
        try:
            if not project_seed.exists():
                seed.write_bytes(seed_archive(pinned_bootstrap(HOST_PLATFORM).seed, offline=False))
        except DownloadError as error:
            return Finding("note", "sandbox", f"not tried: {error.cause}", error.way_out)
        if working_sandbox(nix, seed, wanted=True)[1]:
            return Finding("ok", "sandbox", "a build ran in one")
    return Finding("note", "sandbox", "a build ran, but without one. The digest is the same")


def _check_flakes(nix: Nix) -> Finding:
    plain = evolve(nix, options=()).capture("eval", "--expr", "builtins ? getFlake")
    if plain.stdout.split()[-1:] == ["true"]:
        return Finding("ok", "flakes", "on")
    way_out = "For `nix build`, put `experimental-features = nix-command flakes` in nix.conf."
    return Finding("note", "flakes", "off, but nixgen turns them on for itself", way_out)


def _check_disk(nix: Nix) -> Finding:
    store = nix.on_host("/nix/store")
    free = shutil.disk_usage(next(filter(Path.exists, (store, *store.parents)))).free
    found = f"{decimal(free)} free for {store}"
    if free >= _ENOUGH_BYTES:
        return Finding("ok", "disk", found)
    way_out = f"An image with torch takes {decimal(_ENOUGH_BYTES)}. NIXGEN_STORE moves the store."
    return Finding("note", "disk", found, way_out)


def _check_programs() -> Iterator[Finding]:
    if git := shutil.which("git"):
        yield Finding("ok", "git", git)
    else:
        yield Finding("note", "git", "none", "A git source or work tree needs it.")
    if engines := list(filter(shutil.which, ENGINES)):
        yield Finding("ok", "engine", ", ".join(engines))
    else:
        yield Finding("note", "engine", "none", "Only `nixgen load` needs Podman or Docker.")
    origins = (
        f"{n} ({'here' if shutil.which(n) else 'fetched at need'})"
        for n in pinned_tools(HOST_PLATFORM)
    )
    yield Finding("ok", "tools", ", ".join(origins))


def _check_driver(driver: Driver | None, lock: Lock | None) -> Iterator[Finding]:
    if driver is None:
        yield Finding("note", "driver", "none. Building needs none")
        return
    release = lock and (lock.cuda or lock.torch_cuda)
    found = f"for CUDA up to {driver.cuda}, with {len(driver.gpus)} GPUs"
    if release and (needed := cuda.Release.parse(release)).major > driver.cuda.major:
        way_out = (
            f"This project's CUDA {needed} needs driver {cuda.oldest_driver(needed)} or later."
        )
        yield Finding("note", "driver", found, way_out)
    else:
        yield Finding("ok", "driver", found)
    for name, arch in dict.fromkeys(driver.gpus):
        if unsupported := list(_builds_without_kernels_for(arch, lock)) if lock else []:
            way_out = f'{", ".join(unsupported)} will not run on it. Add "{arch}" to cuda.archs.'
            yield Finding("note", "gpu", f"{name}, arch {arch}", way_out)
        else:
            yield Finding("ok", "gpu", f"{name}, arch {arch}")


def _builds_without_kernels_for(gpu: archs.Arch, lock: Lock) -> Iterator[str]:
    plans = {name: library.build for name, library in lock.libraries.items() if not library.conda}
    for name, plan in {**plans, **(lock.python.extensions if lock.python else {})}.items():
        targets = [target for arch in archs.merged(plan.archs or ()) for target in arch.targets]
        wanted = (f"sm_{gpu.number}", f"compute_{gpu.number}")
        if plan.kernels and not any(serves(t, w) for t in targets for w in wanted):
            yield name
