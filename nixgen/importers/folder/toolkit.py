"""Whether a project compiles CUDA kernels. torch alone does not: its wheels bring their CUDA."""

from collections.abc import Iterator

from attrs import frozen
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from nixgen.importers.folder.code import Code
from nixgen.manifest.project import Project
from nixgen.manifest.python.interpreter import DEFAULT_PYTHON, TargetPython
from nixgen.manifest.python.pyproject import TomlFile, as_list
from nixgen.manifest.python.workspace import applicable_requirements
from nixgen.recipes.python import recipe_for
from nixgen.stack import cuda
from nixgen.stack.torch import cuda_of

_WITHOUT_TORCH = "12.8"
# PyPI's torch before this was built with a CUDA whose compiler nixgen cannot download.
_FIRST_TORCH_WITH_COMPILER = (2, 1)


@frozen
class Toolkit:
    reason: str
    version: str | None
    """None for the one that torch was built with."""


@frozen
class _Package:
    version: str | None
    has_wheel: bool | None
    """None if only an index could tell."""


def toolkit_for(project: Project, code: Code, pyproject: TomlFile) -> Toolkit | None:
    packages = dict(_packages_of(project))
    torch = packages.get("torch")
    version = Version(torch.version) if torch and torch.version else None
    if version and version.local and not version.local.startswith("cu"):
        return None

    compiled = sorted(name for name in packages if _is_compiled(name, packages, pyproject))
    kernels = [name for name in code.files if name.endswith(".cu")]
    if not (compiled or kernels):
        return None
    reason = f"{compiled[0]} has no wheel" if compiled else f"{kernels[0]} has kernels"
    if not (torch or compiled):
        return Toolkit(reason, _WITHOUT_TORCH)
    built_with = cuda_of(str(version), {}) if version else None
    is_old = version and not version.local and version.release < _FIRST_TORCH_WITH_COMPILER
    lacks_compiler = is_old or (built_with and not cuda.has_compiler(built_with))
    return Toolkit(reason, str(cuda.ON_DEBIAN) if lacks_compiler else None)


def _packages_of(project: Project) -> Iterator[tuple[str, _Package]]:
    """Those that the files name. Later entries know more."""
    manifest, asked = project.manifest, project.requirements
    python = manifest.python.version if manifest.python else None
    target = TargetPython(python or DEFAULT_PYTHON, manifest.platform)
    for wanted in applicable_requirements((one.text for one in asked.packages), target):
        has_wheel = wanted.url.partition("#")[0].endswith(".whl") if wanted.url else None
        yield canonicalize_name(wanted.name), _Package(_pinned_version(wanted), has_wheel)
    for name, locked in asked.locked.items():
        if not locked.folder:
            yield name, _Package(locked.pin.version, locked.pin.has_wheel)


def _pinned_version(wanted: Requirement) -> str | None:
    pins = (one.version.removesuffix(".*") for one in wanted.specifier if one.operator == "==")
    return next(pins, None)


def _is_compiled(name: str, packages: dict[str, _Package], pyproject: TomlFile) -> bool:
    if packages[name].has_wheel:
        return False
    if recipe_for(name).name:
        return recipe_for(name).needs_toolkit
    # This is how a uv project builds a torch extension.
    settings = pyproject.table("tool", "uv")
    unisolated = as_list(settings.get("no-build-isolation-package"))
    extra = pyproject.table("tool", "uv", "extra-build-dependencies")
    with_torch = (key for key, tools in extra.items() if "torch" in str(tools))
    named = {canonicalize_name(str(one)) for one in (*unisolated, *with_torch)}
    return name in named and "torch" in packages
