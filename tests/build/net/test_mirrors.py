"""What stands in for a source that is out of reach: another mirror, or another version."""

import re
import secrets

from nixgen.net import debian
from support.faults import faulty_server
from support.nixes import NIX_2_8


def test_a_plain_nix_build_tries_debians_mirrors_in_turn(locked, server):
    name, content = f"{secrets.token_hex(8)}.txt", secrets.token_hex(8)
    server.add(f"last/pool/{name}", content)
    server.add(f"changed/pool/{name}", "other bytes")
    locked.edit("[python]", f'image.files."/a".url = "mirror://debian/pool/{name}"\n[python]')
    locked.nixgen("lock", NIXGEN_MIRROR_DEBIAN=f"{server.url}/last")
    written = re.search('debian = "(.*)"', (locked.root / "nix/mirrors.nix").read_text())[1]
    assert written.split()[-1] == debian.SNAPSHOT and server.host not in written

    def fetch(*bases):
        project = locked.copy_to(locked.root.with_name(f"with-{len(bases)}"))
        project.edit(written, " ".join(bases), "nix/mirrors.nix")
        listed = NIX_2_8.run("path-info", "--derivation", "--recursive", cwd=project.root).stdout
        (derivation,) = re.findall(rf"\S+-{name}\.drv", listed)
        return project.nix_build(derivation, "-L", check=False), project.root / "result"

    failing = ["http://127.0.0.1:9/", f"{server.url}/empty/", f"{server.url}/changed/"]
    errors = fetch(*failing)[0].stderr
    for base, cause in zip(failing, ("Connection refused", "404", "SHA-256"), strict=True):
        assert re.search(f"{base}pool/{name}: .*{cause}", errors), errors
    with faulty_server("cuts off") as (cutting, asked):
        built, result = fetch(*failing, f"{cutting}/", f"{server.url}/last/")
    assert built.returncode == 0, built.stderr
    assert (result.read_text(), len(asked)) == (content, 1)


def test_a_version_that_conda_forge_lacks_names_the_network_and_those_that_it_has(project):
    cuda = 'cuda = { version = "12.8", archs = ["8.0"] }'
    project.write(f'name = "a"\nimage.builder = "direct"\n{cuda}\nnccl.version = "2.99.1"')
    upstream = {
        "GIT_CONFIG_COUNT": 1,
        "GIT_CONFIG_KEY_0": "url.http://127.0.0.1:9/.insteadOf",
        "GIT_CONFIG_VALUE_0": "https://github.com/",
    }
    errors = project.nixgen("lock", status=2, **upstream).stderr
    assert "nccl.version: conda-forge has no build of nccl 2.99.1" in errors
    assert "and the network" in errors and "`rev`" not in errors
    newest = re.search(r"conda-forge has: .*?([\d.]+)\.$", errors, re.MULTILINE)[1]
    assert "Will compile" not in project.edit("2.99.1", newest).nixgen("lock", **upstream).stdout
