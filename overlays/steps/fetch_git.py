"""Checks out one commit with its submodules. nixgen runs this when it locks too, for the hash."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

from .step import BuildError, clean_environment, run_step
from .trees import remove

# The files must not depend on the settings of whoever runs git.
_SETTINGS = (
    "core.autocrlf=false",
    "core.eol=lf",
    "core.symlinks=true",
    "core.attributesFile=/dev/null",
    "core.hooksPath=/dev/null",
    "filter.lfs.process=",
    "filter.lfs.smudge=",
    "filter.lfs.required=false",
)


def git(folder: Path, *arguments: str, env: Mapping[str, str]) -> str:
    settings = [word for setting in _SETTINGS for word in ("-c", setting)]
    result = subprocess.run(
        ["git", "-C", folder, *settings, *arguments],
        env={**env, "GIT_TERMINAL_PROMPT": "0"},
        capture_output=True,
        text=True,
    )
    if result.returncode:
        raise BuildError(result.stderr.strip() or f"git {arguments[0]} failed")
    return result.stdout.strip()


def checkout(url: str, commit: str, folder: Path, env: Mapping[str, str]) -> None:
    folder.mkdir()
    git(folder, "init", "--quiet", env=env)
    git(folder, "remote", "add", "--", "origin", url, env=env)
    try:
        git(folder, "fetch", "--depth=1", "origin", commit, env=env)
    except BuildError:
        # Some servers hand out only whole branches.
        git(folder, "fetch", "--tags", "origin", env=env)
    git(folder, "checkout", "--detach", commit, env=env)
    git(folder, "submodule", "update", "--init", "--recursive", env=env)
    for history in sorted(folder.rglob(".git"), reverse=True):
        remove(history)


def main(out: Path, url: str, commit: str, prefixes: list[str]) -> None:
    proxies = {name: value for name, value in os.environ.items() if name.lower().endswith("_proxy")}
    bundles = [
        os.environ.get("NIX_SSL_CERT_FILE", ""),
        "/etc/ssl/certs/ca-certificates.crt",
        f"{prefixes[0]}/ssl/cacert.pem",
    ]
    certificates = {"GIT_SSL_CAINFO": next(filter(os.path.exists, bundles))}
    try:
        checkout(url, commit, out, clean_environment(prefixes) | proxies | certificates)
    except BuildError as error:
        hint = "If this repository needs a login, `nixgen build` fetches it as you."
        raise BuildError(f"{error}\n{hint}") from error


if __name__ == "__main__":
    run_step(main)
