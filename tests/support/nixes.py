"""The real Nix releases that scripts/test unpacks, and an ordinary user to run one as."""

import json
import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

FOLDER = Path(os.environ.get("TEST_NIX_FOLDER", "/var/tmp/nixgen-test-nix"))
NOBODY = 65534
# Runs the rest as an ordinary user who owns the caller's files, and can make no namespace.
WITHOUT_NAMESPACES = (
    *("bwrap", "--unshare-user", "--disable-userns", "--uid", "1000", "--gid", "1000"),
    *("--dev-bind", "/", "/"),
)


@dataclass(frozen=True)
class NixRelease:
    program: Path

    def run(self, *arguments, check=True, **options):
        result = subprocess.run(
            [self.program, *map(str, arguments)], capture_output=True, text=True, **options
        )
        assert not check or result.returncode == 0, result.stderr[-6000:]
        return result


NIX_2_8 = NixRelease(FOLDER / "bookworm/nix")
NIX_2_26 = NixRelease(FOLDER / "trixie/nix")
# 2.34 or later: Debian sid has no fixed version.
NIX_NEWEST = NixRelease(FOLDER / "sid/nix")
PROOT = FOLDER / "proot/proot"
RELEASES = {"2.8": NIX_2_8, "2.26": NIX_2_26, "newest": NIX_NEWEST}


@contextmanager
def public_folder():
    """A folder that any user can reach, which pytest's own are not."""
    folder = Path(tempfile.mkdtemp(prefix="nixgen-test-"))
    folder.chmod(0o777)
    try:
        yield folder
    finally:
        shutil.rmtree(folder)


def build_as_ordinary_user(root, home, *arguments, nix=NIX_2_26, target="default", vendor=None):
    """Builds a copy of a locked project in the sandbox and an empty store; returns the output.

    With `vendor`, it takes the inputs from that folder and has no network.
    """
    copy = home / "another place"
    if not copy.exists():
        shutil.copytree(root, copy, symlinks=True, ignore=shutil.ignore_patterns(".git", "result"))
        subprocess.run(["chown", "-R", str(NOBODY), home], check=True)
    kept = {
        name: os.environ[name] for name in ("NIX_CONFIG", "NIX_SSL_CERT_FILE") if name in os.environ
    }

    def run(*words):
        as_nobody = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
        start = ["unshare", "--net", *as_nobody] if vendor else as_nobody
        NixRelease(start[0]).run(
            *(*start[1:], nix.program, *words, "--store", home / "store"),
            cwd=copy,
            env={**kept, "HOME": str(home), "PATH": "/usr/bin:/bin", "TZ": "Asia/Tokyo"},
            umask=0o077,
        )

    if vendor:
        run("copy", "--all", "--from", f"file://{vendor}/store")
    run(
        *("build", f"path:.#{target}", *arguments, *(["--offline"] if vendor else [])),
        *("--option", "sandbox", "true", "--option", "sandbox-fallback", "false"),
    )
    return home / "store" / (copy / "result").readlink().relative_to("/")


def rebuild_sandboxed(project, *targets):
    """Builds `targets` again, now in a sandbox, and fails unless they have the same bytes."""
    # The store may hold other platforms' seeds too.
    deriver = NIX_2_8.run("eval", "--raw", f".#{targets[0]}.drvPath", cwd=project.root).stdout
    graph = json.loads(NIX_2_8.run("show-derivation", "--recursive", deriver).stdout)
    (seed,) = (one for path, one in graph.items() if path.endswith("-nixgen-seed.drv"))
    shell = f"{seed['outputs']['out']['path']}/bin/busybox"
    rebuilt = project.nix_build(
        *(f".#{target}" for target in targets),
        *("--no-link", "--rebuild", "--option", "sandbox-paths", f"/bin/sh={shell}"),
        *("--option", "sandbox", "true", "--option", "sandbox-fallback", "false"),
    )
    assert rebuilt.stderr.count("checking outputs of") == len(targets)
