"""A user's project, driven through the command line as a user would."""

import json
import os
import shutil
import subprocess
import sys
import textwrap
import tomllib
from pathlib import Path

from support import forks
from support.images import Image
from support.locks import image_in
from support.nixes import NIX_2_8

REPOSITORY = Path(__file__).parents[2]
NIXGEN = (sys.executable, "-m", "nixgen")


def git(folder, *arguments, **env):
    return subprocess.run(
        ["git", "-C", folder, *arguments],
        env=os.environ | env,
        check=True,
        capture_output=True,
        text=True,
    ).stdout.strip()


def write_files(root, files):
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        is_text = isinstance(content, str)
        path.write_bytes(textwrap.dedent(content).lstrip("\n").encode() if is_text else content)


class Project:
    may_fork = False
    """Whether commands skip Python's start. The tests do; the benchmark must time it."""

    def __init__(self, root, command=NIXGEN):
        self.root = root
        self.command = command
        root.mkdir(parents=True, exist_ok=True)

    def write(self, manifest=None, files=()):
        write_files(self.root, dict(files) | ({"nixgen.toml": manifest} if manifest else {}))
        return self

    def edit(self, old, new, name="nixgen.toml"):
        text = (self.root / name).read_text()
        assert old in text
        (self.root / name).write_text(text.replace(old, new, 1))
        return self

    def copy_example(self, name):
        generated = shutil.ignore_patterns("nix", "flake.*", "result")
        shutil.copytree(
            REPOSITORY / "examples" / name, self.root, ignore=generated, dirs_exist_ok=True
        )
        return self

    def copy_stand_in(self, name, folder=None):
        shutil.copytree(REPOSITORY / "tests/stand_ins" / name, self.root / (folder or name))
        return self

    def copy_to(self, root):
        shutil.copytree(self.root, root, symlinks=True, dirs_exist_ok=True)
        return Project(root)

    def git(self, *arguments):
        return git(self.root, *arguments)

    def nixgen(self, *arguments, status=0, **env):
        variables = os.environ | {name: str(value) for name, value in env.items()}
        if self.may_fork and self.command == NIXGEN and forks.can_serve(variables):
            result = forks.run_nixgen(arguments, self.root, variables)
        else:
            command = [*self.command, *arguments]
            result = subprocess.run(
                command, cwd=self.root, env=variables, capture_output=True, text=True
            )
        expected = status if isinstance(status, tuple) else (status,)
        assert result.returncode in expected, result.stderr[-6000:]
        assert 'nixgen/cli/__init__.py", line' not in result.stderr, result.stderr
        return result

    def nix_build(self, *arguments, nix=NIX_2_8, check=True):
        return nix.run("build", *arguments, cwd=self.root, check=check)

    def build_image(self, nix=NIX_2_8):
        self.nixgen("lock", NIXGEN_NIX=nix.program)
        self.nix_build(nix=nix)
        return self.image

    def store_path(self, target):
        """Where `target` is or would be. It is the same exactly if nothing needs rebuilding."""
        return json.loads(
            NIX_2_8.run("eval", "--json", f".#{target}.outPath", cwd=self.root).stdout
        )

    def run_in_env(self, *command):
        """Runs a program of `.#env` on this host, with no variable set."""
        self.nix_build(".#env", "--out-link", "result-env")
        program = self.root / "result-env/bin" / command[0]
        result = subprocess.run([program, *command[1:]], env={}, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return result.stdout.strip()

    @property
    def image(self):
        return Image((self.root / "result").resolve())

    @property
    def lock(self):
        return image_in(tomllib.loads((self.root / "nixgen.lock").read_text()))

    @property
    def versions(self):
        return {
            name: package["version"] for name, package in self.lock["python"]["packages"].items()
        }

    def snapshot(self):
        files = (path for path in self.root.rglob("*") if path.is_file())
        return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in files}
