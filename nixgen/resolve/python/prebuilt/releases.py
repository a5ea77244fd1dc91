"""The wheels that a project attaches to its GitHub releases, and that its setup.py would download.

flash-attn began this scheme, and causal-conv1d, mamba-ssm and others have copied it.
"""

import re
import tarfile
from pathlib import Path
from urllib.parse import quote

from attrs import frozen

from nixgen.resolve.python.prebuilt.fit import minor_of
from nixgen.stack.cuda import Release
from nixgen.stack.platforms import Platform
from nixgen.stack.torch import Torch, has_cxx11_abi

_REPOSITORY = re.compile(
    r"""BASE_WHEEL_URL = \(?\s*["']https://github\.com/([\w.-]+/[\w.-]+)"""
    r"/releases/download/\{tag_name\}/\{wheel_name\}"
)
_PACKAGE = re.compile(r"""PACKAGE_NAME = ["'](\w+)""")
_TORCH_MINOR = '"{torch_version_raw.major}.{torch_version_raw.minor}"'
_CUDA_MINOR = "{torch_cuda_version.minor}"


@frozen(kw_only=True)
class ReleaseWheels:
    repository: str
    package: str
    version: str
    names_cuda_minor: bool
    cuda_releases: tuple[Release, ...]
    """The one that stands for each major version. Without any, torch's own is named."""

    def url_for(self, torch: Torch, python: str, platform: Platform) -> str | None:
        if torch.cuda is None:
            return None
        cuda = next((r for r in self.cuda_releases if r.major == torch.cuda.major), torch.cuda)
        label = (
            f"cu{cuda.major}{cuda.minor if self.names_cuda_minor else ''}"
            f"torch{minor_of(torch.version)}cxx11abi{str(has_cxx11_abi(torch)).upper()}"
        )
        tag = f"cp{minor_of(python).replace('.', '')}"
        file = f"{self.package}-{self.version}+{label}-{tag}-{tag}-linux_{platform.machine}.whl"
        return f"mirror://github/{self.repository}/releases/download/v{self.version}/{quote(file)}"


def release_wheels(sdist: Path, version: str) -> ReleaseWheels | None:
    """Read from the source, as the names have changed between releases."""
    code = re.sub(r"(?m)^\s*#.*", "", _setup_script(sdist))
    repository, package = _REPOSITORY.search(code), _PACKAGE.search(code)
    if not (repository and package and _TORCH_MINOR in code):
        return None
    named = re.findall(r"""parse\(["'](\d+\.\d+)["']\)""", code)
    return ReleaseWheels(
        repository=repository[1],
        package=package[1],
        version=version,
        names_cuda_minor=_CUDA_MINOR in code,
        cuda_releases=tuple(map(Release.parse, named)),
    )


def _setup_script(sdist: Path) -> str:
    if not tarfile.is_tarfile(sdist):
        return ""
    with tarfile.open(sdist, "r|*") as archive:
        for member in archive:
            if member.name.split("/")[1:] == ["setup.py"] and (file := archive.extractfile(member)):
                return file.read().decode(errors="replace")
    return ""
