"""Substitutes for the python:slim and cuda:devel base images, built with a lock's versions."""

import asyncio
import shutil
import ssl
from pathlib import Path

import rattler
from uv import find_uv_bin

from benchmarks.measuring import run, scratch_folder
from nixgen.lock.model import Lock
from nixgen.lock.roles import Role
from nixgen.net import mirrors
from nixgen.net.credentials import Logins
from nixgen.resolve.conda.solver import Conda
from nixgen.stack.platforms import HOST_PLATFORM
from support.containers import LIMITS, Podman

_PREFIX = Path("/opt/conda")
_TRIPLET = HOST_PLATFORM.conda_triplet
_CERTIFICATES = "/etc/ssl/certs/ca-certificates.crt"
# Debian's libstdc++ is older than the one that the lock's GCC links against.
_LINK_LIBSTDCXX = f"RUN ln -s {_PREFIX}/lib/libstdc++.so.6 /usr/local/lib/ && ldconfig"

_DOCKERFILE = f"""
FROM scratch AS debian
ADD debian.tar /
ENV PATH={_PREFIX}/bin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
ENV SSL_CERT_FILE=/etc/host.crt PIP_CERT=/etc/host.crt
COPY certificates /etc/host.crt

FROM debian AS python-slim
COPY python-slim {_PREFIX}
{_LINK_LIBSTDCXX}

FROM debian AS cuda-devel
COPY cuda-devel {_PREFIX}
{_LINK_LIBSTDCXX}
COPY uv /usr/local/bin/
RUN for name in gcc g++ c++; do ln -s {_TRIPLET}-$name {_PREFIX}/bin/$name; done
ENV CUDA_HOME={_PREFIX} CPATH={_PREFIX}/targets/{HOST_PLATFORM.cuda_target}/include
"""

_PYTHON = (Role.RUNTIME, Role.INTERPRETER)
_ROLES = {
    "python-slim": _PYTHON,
    "cuda-devel": (*_PYTHON, Role.TOOLCHAIN, Role.CUDA_RUNTIME, Role.CUDA),
}


def push_bases(lock: Lock, host: str) -> None:
    with scratch_folder() as folder:
        context, podman = folder / "context", Podman(folder)
        context.mkdir()
        (context / "Dockerfile").write_text(_DOCKERFILE)
        shutil.copy(find_uv_bin(), context / "uv")
        shutil.copy(
            ssl.get_default_verify_paths().cafile or _CERTIFICATES, context / "certificates"
        )
        debian = ["--variant=apt", "--include=passwd", "bookworm", str(context / "debian.tar")]
        run(["mmdebstrap", *debian, next(mirrors.addresses("mirror://debian/", Logins()))])
        conda = Conda(None, offline=False, platform=HOST_PLATFORM)
        for name, roles in _ROLES.items():
            prefixes = filter(None, map(lock.prefix, roles))
            packages = {package.name: package for one in prefixes for package in one.packages}
            installing = rattler.install(
                conda.records_of(packages.values()),
                context / name,
                folder / "packages",
                show_progress=False,
                alternative_target_prefix=_PREFIX,
            )
            asyncio.run(installing)
            run(
                [*podman.command, "build", *LIMITS, f"--target={name}", f"-t={name}", context],
                [
                    *podman.command,
                    "push",
                    "--tls-verify=false",
                    "--compression-format=gzip",
                    name,
                    f"{host}/{name}",
                ],
            )
        podman.forget_all()
