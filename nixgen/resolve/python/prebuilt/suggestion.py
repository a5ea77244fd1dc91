"""Says so when a build is published for an extension that is about to be compiled.

It changes nothing, and gives up after a moment. Only `prebuilt` downloads the file and reads it.
"""

import contextlib
import tarfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from functools import cache

from packaging.utils import canonicalize_name

from nixgen.errors import NixgenError
from nixgen.host import console
from nixgen.lock.model import PythonPackage
from nixgen.net.download import download, is_served
from nixgen.recipes.python import recipe_for
from nixgen.resolve.python.context import PythonContext
from nixgen.resolve.python.extensions import PinnedExtension
from nixgen.resolve.python.prebuilt.conda_builds import conda_builds, fitting
from nixgen.resolve.python.prebuilt.releases import release_wheels
from nixgen.stack.torch import Torch

_SECONDS = 3


@contextlib.contextmanager
def suggesting_prebuilt(
    context: PythonContext,
    extensions: Sequence[PinnedExtension],
    planned: Mapping[str, PythonPackage],
    torch: Torch | None,
) -> Iterator[None]:
    """The releases are asked while the block runs."""
    if context.sources.offline or torch is None:
        yield
        return
    candidates = [planned[one.package.name] for one in extensions if _is_replaceable(context, one)]
    compiled = [one for one in candidates if _compiles_anew(context, one, torch)]
    found: dict[str, str] = {}
    # Daemons, so that a server which never answers does not hold up the exit.
    threads = [
        threading.Thread(target=_ask_release, args=(context, one, torch, found), daemon=True)
        for one in compiled
    ]
    for thread in threads:
        thread.start()
    yield
    deadline = time.monotonic() + _SECONDS
    for package in (package for package in compiled if package.name not in found):
        with contextlib.suppress(NixgenError, TimeoutError):
            builds = conda_builds(context.tables.conda, package.name, _left(deadline))
            if fitting(builds, package.version, torch, context.python_version):
                found.setdefault(package.name, "conda-forge")
    for package, thread in zip(compiled, threads, strict=True):
        if package.name not in found:
            thread.join(_left(deadline))
        if package.name in found:
            _say_once(_suggestion(context, package, torch, found[package.name]))


def _left(deadline: float) -> float:
    return max(deadline - time.monotonic(), 0.01)


def _is_replaceable(context: PythonContext, extension: PinnedExtension) -> bool:
    """Whether it is a plain release, built with no setting that a published file would lack."""
    source, recipe = extension.package.source, recipe_for(extension.package.name)
    is_release = source and not source.commit and extension.table.version
    # As written: a uv project's build settings are laid over it, and `prebuilt` does without them.
    tables = {canonicalize_name(n): table for n, table in context.settings.extensions.items()}
    written = tables.get(canonicalize_name(extension.package.name))
    is_plain = not (recipe.has_features or (written and written.keys_for_compiling))
    return bool(is_release and is_plain and extension.builds_with_torch)


def _compiles_anew(context: PythonContext, package: PythonPackage, torch: Torch) -> bool:
    """Whether it compiles kernels, which are what takes long, that the last lock did not."""
    before = context.previous.packages if context.previous else {}
    old, old_torch = before.get(package.name), before.get("torch")
    is_same = old and (old.source, old.build) == (package.source, package.build)
    is_built = is_same and old_torch and old_torch.version == torch.version
    return bool(package.build and package.build.kernels and not is_built)


def _ask_release(
    context: PythonContext, package: PythonPackage, torch: Torch, found: dict[str, str]
) -> None:
    source, platform = package.source, context.project.manifest.platform
    assert source is not None
    with contextlib.suppress(NixgenError, OSError, tarfile.TarError):
        # Reading the extension has put its source in the cache.
        wheels = release_wheels(download(source.url, source.sha256, offline=True), package.version)
        url = wheels and wheels.url_for(torch, context.python_version, platform)
        if wheels and url and is_served(url, context.sources.logins):
            found[package.name] = f"the release of {wheels.repository}"


def _suggestion(context: PythonContext, package: PythonPackage, torch: Torch, where: str) -> str:
    version = "" if package.name in context.locked else f'  version = "{package.version}"\n'
    return (
        f"{package.name} {package.version} will be compiled, which takes long, but {where} has a"
        f" build for torch {torch.version} with this CUDA and Python. To take that, if it has code"
        f" for your GPUs, set this:\n"
        f"  [python.extensions.{package.name}]\n{version}  prebuilt = true"
    )


@cache
def _say_once(message: str) -> None:
    """Variants that compile the same are resolved one by one."""
    console.say(message)
