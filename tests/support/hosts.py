"""Other Linux hosts: bare roots, in which an ordinary user installs and runs nixgen."""

import os
import shutil
import subprocess
from pathlib import Path

from support.nixes import NIX_2_26, NOBODY
from support.projects import Project, write_files

HOME = "/home/user"
# So that Nix asks none of its default servers.
_NIX_CONFIG = "substituters =\nflake-registry =\n"
_TO_THE_REGISTRIES = ("NIXGEN_MIRROR_", "UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL")
_CERTIFICATES = "/etc/ssl/certs/ca-certificates.crt"

# As NixOS's stub-ld, which stands at the loader's path only to say that there is none.
STUB_LOADER = """
#include <stdio.h>
int main(int count, char **words) {
  fprintf(stderr, "%s is built for another Linux\\n", words[0]);
  return 127;
}
"""


class Host:
    """`root` is read-only and has no Nix daemon. Only the home and /tmp can be written."""

    def __init__(self, root, home, path="/usr/bin:/bin", mounts=()):
        self.root, self.home, self.path, self.mounts = root, home, path, list(mounts)
        home.mkdir()
        for folder in (HOME, "/dev", "/proc", "/sys", "/tmp", *self.mounts):
            (root / str(folder).lstrip("/")).mkdir(parents=True, exist_ok=True)
        copied = ("/etc/resolv.conf", "/etc/hosts", _CERTIFICATES)
        for name in copied:
            (root / name[1:]).unlink(missing_ok=True)
        write_files(root, {name[1:]: Path(name).read_bytes() for name in copied})

    def command(self, *words, folder=HOME):
        certificates = ("SSL_CERT_FILE", "NIX_SSL_CERT_FILE", "PIP_CERT")
        variables = {
            "HOME": HOME,
            "PATH": self.path,
            "NIX_CONFIG": _NIX_CONFIG,
            **dict.fromkeys(certificates, _CERTIFICATES),
            **{
                name: value
                for name, value in os.environ.items()
                if name.startswith(_TO_THE_REGISTRIES) or name.lower().endswith("_proxy")
            },
        }
        return [
            *("bwrap", "--die-with-parent", "--cap-add", "ALL", "--ro-bind", self.root, "/"),
            *("--dev", "/dev", "--bind", "/proc", "/proc", "--ro-bind", "/sys", "/sys"),
            *("--perms", "1777", "--tmpfs", "/tmp", "--bind", self.home, HOME),
            *(word for path in self.mounts for word in ("--ro-bind", path, path)),
            "--clearenv",
            *(word for pair in variables.items() for word in ("--setenv", *pair)),
            *("--chdir", folder, "chroot", "--skip-chdir", f"--userspec={NOBODY}:{NOBODY}", "/"),
            *words,
        ]

    def run(self, *words, check=True):
        result = subprocess.run(self.command(*words), capture_output=True, text=True)
        assert not check or result.returncode == 0, result.stdout + result.stderr[-6000:]
        return result

    def install(self, wheel, source):
        """Installs nixgen as the README says, and returns a copy of the project `source`."""
        shutil.copy(wheel, self.home)
        root = source.copy_to(self.home / "project").root
        subprocess.run(["chown", "-R", f"{NOBODY}:{NOBODY}", self.home], check=True)
        self.run("python3", "-m", "venv", "venv")
        self.run("venv/bin/pip", "install", "--quiet", "--no-compile", wheel.name)
        return Project(root, self.command(f"{HOME}/venv/bin/nixgen", folder=f"{HOME}/project"))


def minimal_debian(suite, folder):
    """Debian's smallest root, with its own Nix and Python. It has neither git nor a compiler."""
    packages = "--include=ca-certificates,nix-bin,python3-venv"
    mirror = os.environ["NIXGEN_MIRROR_DEBIAN"]
    command = ["mmdebstrap", "--quiet", "--variant=apt", packages, suite, folder / "root", mirror]
    subprocess.run(command, check=True)
    return Host(folder / "root", folder / "home", path="/usr/sbin:/usr/bin:/sbin:/bin")


def like_nixos(folder):
    """Every program is in /nix/store and uses a loader there. There is no apt, and no /lib64."""
    project = Project(folder / "system")
    project.write('name = "system"\nimage.builder = "direct"\n[python]\n')
    image, root = project.build_image(), folder / "root"
    root.mkdir()
    for layer in image.manifest["layers"]:
        subprocess.run(["tar", "-C", root, "-xpf", image.blob(layer["digest"])], check=True)
    usual = ("lib", "lib64", "usr/lib", "usr/lib64", "etc/ld.so.cache")
    subprocess.run(["rm", "-rf", *usual], cwd=root, check=True)
    nix = NIX_2_26.program.parent
    return Host(root, folder / "home", path=f"{nix}:{image.env['PATH']}", mounts=[nix])
