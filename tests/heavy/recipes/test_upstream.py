"""NCCL at a commit, libfabric and the EFA plugin in one image.

The `internet` case takes them from NVIDIA and AWS. The other runs the same steps on Debian's
libfabric, and on stand-ins for NCCL and the plugin that are served on loopback.
"""

from typing import NamedTuple

import pytest

from nixgen.recipes.libraries.nccl import NcclRecipe
from support.nvidia_hooks import HOST_LDCONFIG
from support.projects import REPOSITORY, Project, git

# With one architecture and one collective, NCCL takes minutes in place of an hour.
MANIFEST = """
name = "upstream"
cuda = {{ version = "12.8", archs = ["9.0"] }}
image = {{ builder = "direct", devel = false }}
{tables}
[nccl]
git = "{repository}"
rev = "{commit}"
make-flags = ["ONLY_FUNCS=AllReduce Sum (f32|f8e4m3) RING SIMPLE"]
"""


class Sources(NamedTuple):
    repository: str
    tag: str
    tables: str
    versions: dict[str, str]


def upstream(server):
    # This installer's plugin is one of those in which libnccl-net.so is a link.
    versions = {"nccl": "2.29.7", "libfabric": "2.1.0amzn5.0", "aws-ofi-nccl": "1.16.3"}
    return Sources(NcclRecipe.upstream, "v2.29.7-1", 'efa.installer = "1.43.2"', versions)


def reachable(server):
    served = Project(server.folder).copy_stand_in("nccl", "nccl.git")
    served.copy_stand_in("aws_ofi_nccl/current", "plugin.git")
    nccl, _ = server.commit("nccl", {})
    plugin, _ = server.commit("plugin", {".release_version": "1.16.3\n"})
    git(server.folder / "nccl.git", "tag", "--message=A release", "v2.27.5-1")
    git(server.folder / "plugin.git", "tag", "v1.16.3")
    tables = (
        'libfabric.url = "mirror://debian/pool/main/libf/libfabric/libfabric_2.1.0.orig.tar.xz"\n'
        f'aws-ofi-nccl = {{ git = "{plugin}", rev = "v1.16.3" }}'
    )
    versions = {"nccl": "2.27.5", "libfabric": "2.1.0", "aws-ofi-nccl": "1.16.3"}
    return Sources(nccl, "v2.27.5-1", tables, versions)


@pytest.mark.parametrize("find", [reachable, pytest.param(upstream, marks=pytest.mark.internet)])
def test_nccl_and_the_plugin_build_and_are_found_after_ldconfig(project, server, podman, find):
    sources = find(server)
    # An annotated tag is listed first, and then the commit that it names.
    listed = git(REPOSITORY, "ls-remote", sources.repository, sources.tag, sources.tag + "^{}")
    commit = listed.splitlines()[-1].split()[0]
    project.write(MANIFEST.format(commit=commit, **sources._asdict())).nixgen("lock")
    libraries = project.lock["libraries"]
    assert {name: library["version"] for name, library in libraries.items()} == sources.versions
    assert commit in str(libraries["nccl"])

    project.nixgen("build")
    nccl, libfabric, plugin = map(project.store_path, sources.versions)
    script = f"""
        readlink {plugin}/lib/libnccl-net.so
        /host-ldconfig
        ldd {plugin}/lib/libnccl-net.so
        nixgen-selftest --no-gpu
    """
    report = podman.shell(project.image, script, options=HOST_LDCONFIG)
    assert report.startswith("libnccl-net-ofi.so\n")
    assert f"libfabric.so.1 => {libfabric}/lib/" in report
    assert f"ok    nccl       {sources.versions['nccl']} {nccl}/lib/" in report
    assert "ok    libfabric  efa tcp shm" in report
    assert f"ok    plugin     {plugin}/lib/libnccl-net-ofi.so" in report
