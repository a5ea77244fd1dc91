"""What a Python source tree says of itself: its version, and what it needs to build and run."""

import os
import re
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from importlib import resources
from importlib.metadata import Distribution
from pathlib import Path
from typing import Any

from attrs import evolve, frozen
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from pyproject_hooks import BackendUnavailable, HookMissing

from nixgen.compat.cuda import Release
from nixgen.manifest.text import parse_toml, read_text
from nixgen.overlays.steps.backend import backend_of, build_system
from nixgen.resolve.uv import UnresolvableError, Uv, host_environment

_IMPORTS_TORCH = re.compile(rb"^\s*(import|from)\s+torch\b", re.MULTILINE)
_UNVERSIONED = "0.0.0"


class ProbeError(Exception):
    """The project's build backend failed; this holds the end of its output."""


@frozen(kw_only=True)
class Metadata:
    name: str | None = None
    version: str | None = None
    requires: tuple[str, ...] | None = None
    """With the requirements of all extras, each under its marker. None where unknown."""
    build_system: tuple[str, ...]
    asked_by_backend: tuple[str, ...] = ()

    @property
    def builds_with_torch(self) -> bool:
        return any(canonicalize_name(Requirement(r).name) == "torch" for r in self.build_system)


@frozen
class Torch:
    version: str
    cuda: Release | None


def read_metadata(project: Path) -> Metadata:
    """All that can be learned without running the project's code."""
    table: dict[str, Any] = {}
    if (project / "pyproject.toml").exists():
        name = str(project / "pyproject.toml")
        table = parse_toml(read_text(project, name), name).get("project", {})
    metadata = Metadata(build_system=_normal(build_system(project)["requires"]))
    setup = project / "setup.py"
    if (
        not metadata.builds_with_torch
        and setup.exists()
        and _IMPORTS_TORCH.search(setup.read_bytes())
    ):
        metadata = evolve(metadata, build_system=_normal([*metadata.build_system, "torch"]))

    if (project / "PKG-INFO").exists():
        described = Distribution.at(project).metadata
        metadata = evolve(metadata, name=described["Name"], version=described["Version"])
    if "name" in table:
        metadata = evolve(
            metadata, name=table["name"], version=table.get("version", metadata.version)
        )
        if not {"dependencies", "optional-dependencies"} & set(table.get("dynamic", ())):
            metadata = evolve(metadata, requires=_listed_requirements(table))
    return metadata


def published_requirements(project: Path) -> tuple[str, ...] | None:
    """What an sdist's author recorded. It may hold for the author's machine alone."""
    for folder in [*sorted(project.glob("*.egg-info")), *sorted(project.glob("*/*.egg-info"))]:
        return _normal(Distribution.at(folder).requires or [])
    return (
        _normal(Distribution.at(project).requires or [])
        if (project / "PKG-INFO").exists()
        else None
    )


def probe(project: Path, metadata: Metadata, uv: Uv, torch: Callable[[], Torch]) -> Metadata:
    """Completes `metadata` by asking the project's build backend, which may write in `project`."""
    with tempfile.TemporaryDirectory() as scratch:
        venv = Path(scratch, "venv")
        env = host_environment() | {
            "PATH": str(venv / "bin"),
            "SETUPTOOLS_SCM_PRETEND_VERSION": metadata.version or _UNVERSIONED,
            "CUDA_VISIBLE_DEVICES": "",
        }
        # Other backends ask for cmake or ninja only where they find none, and a build finds none.
        if build_system(project)["build-backend"].startswith("setuptools"):
            env["PATH"] += os.pathsep + os.environ.get("PATH", "")
        if metadata.builds_with_torch:
            env |= _stand_ins(Path(scratch, "stand-ins"), torch())

        def run_hook(command: Sequence[str], cwd: str, extra_environ: dict[str, str]) -> None:
            result = subprocess.run(
                command,
                cwd=cwd,
                env=env | extra_environ,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
            )
            if result.returncode:
                raise ProbeError("\n".join(result.stderr.strip().splitlines()[-8:]))

        backend = backend_of(project, venv / "bin/python", run_hook)
        try:
            uv.create_environment(venv, metadata.build_system)
            asked = _normal(backend.get_requires_for_build_wheel())
            metadata = evolve(metadata, asked_by_backend=asked)
            if metadata.requires is not None and metadata.version is not None:
                return metadata
            if asked:
                uv.create_environment(venv, [*metadata.build_system, *asked])
            folder = backend.prepare_metadata_for_build_wheel(scratch, _allow_fallback=False)
        except HookMissing:
            return evolve(metadata, version=metadata.version or _UNVERSIONED)
        except (BackendUnavailable, UnresolvableError) as error:
            raise ProbeError(str(error)) from None
        built = Distribution.at(Path(scratch, folder))
        return evolve(
            metadata,
            name=built.name,
            version=metadata.version or built.version,
            requires=_normal(built.requires or [])
            if metadata.requires is None
            else metadata.requires,
        )


def _stand_ins(folder: Path, torch: Torch) -> dict[str, str]:
    """Stand-ins for torch and for nvcc, which many setup.py files ask for their versions."""
    (folder / "torch").mkdir(parents=True)
    code = resources.files(__package__).joinpath("torch_stand_in.py").read_bytes()
    (folder / "torch/__init__.py").write_bytes(code)
    env = {"PYTHONPATH": str(folder), "NIXGEN_TORCH_VERSION": torch.version}
    if torch.cuda:
        nvcc = folder / "bin/nvcc"
        nvcc.parent.mkdir()
        banner = f"Cuda compilation tools, release {torch.cuda}, V{torch.cuda}.0"
        nvcc.write_text(f"#!/bin/sh\necho '{banner}'\n")
        nvcc.chmod(0o755)
        env |= {"NIXGEN_TORCH_CUDA": str(torch.cuda), "CUDA_HOME": str(folder), "FORCE_CUDA": "1"}
    return env


def _listed_requirements(table: dict[str, Any]) -> tuple[str, ...]:
    requirements = list(table.get("dependencies", ()))
    for extra, listed in table.get("optional-dependencies", {}).items():
        for text in listed:
            requirement = Requirement(text)
            condition = f"({requirement.marker}) and " if requirement.marker else ""
            requirement.marker = None
            requirements.append(f'{requirement} ; {condition}extra == "{extra}"')
    return _normal(requirements)


def _normal(requirements: Sequence[str]) -> tuple[str, ...]:
    return tuple(sorted({str(Requirement(text)) for text in requirements}))
