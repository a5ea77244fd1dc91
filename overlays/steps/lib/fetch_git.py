"""Checks out one commit with its submodules. nixgen runs this when it locks too, for the hash."""

import os
import re
import subprocess
from collections.abc import Iterator, Mapping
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
OPTIONS = [word for setting in _SETTINGS for word in ("-c", setting)]

# git sets these for its hooks, and they would point every call at the user's own repository.
_REPOSITORY_VARIABLES = re.compile(
    "GIT_(DIR|COMMON_DIR|(IMPLICIT_)?WORK_TREE|INDEX_FILE|OBJECT_DIRECTORY|CONFIG|PREFIX|NAMESPACE"
    "|ALTERNATE_OBJECT_DIRECTORIES|(GRAFT|SHALLOW)_FILE|REPLACE_REF_BASE|QUARANTINE_PATH)"
)


def outside_any_repository(env: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in env.items() if not _REPOSITORY_VARIABLES.fullmatch(name)}


def git(folder: Path, *arguments: str, env: Mapping[str, str]) -> str:
    result = subprocess.run(
        ["git", "-C", folder, *OPTIONS, *arguments],
        env=outside_any_repository(env) | {"GIT_TERMINAL_PROMPT": "0"},
        capture_output=True,
        encoding="utf-8",
        errors="surrogateescape",
    )
    if result.returncode:
        raise BuildError(result.stderr.strip() or f"git {arguments[0]} failed")
    return result.stdout.strip()


def checkout(url: str, commit: str, folder: Path, env: Mapping[str, str]) -> None:
    """Only the fetch uses the user's git settings, as filters and templates would change files."""
    plain = _without_settings(env)
    folder.mkdir(exist_ok=True)
    git(folder, "init", "--quiet", "--template=", env=plain)
    git(folder, "remote", "add", "--", "origin", url, env=plain)
    try:
        git(folder, "fetch", "--depth=1", "origin", commit, env=env)
    except BuildError:
        # Some servers hand out only whole branches.
        git(folder, "fetch", "--tags", "origin", env=env)
    git(folder, "checkout", "--detach", commit, env=plain)
    for address, pinned, path in _submodules(folder, plain):
        # Allow only safe protocols, as git does: the user did not choose a submodule's address.
        checkout(address, pinned, folder / path, {**env, "GIT_PROTOCOL_FROM_USER": "0"})
    remove(folder / ".git")


def _without_settings(env: Mapping[str, str]) -> dict[str, str]:
    kept = {k: v for k, v in env.items() if not k.startswith("GIT_") or k == "GIT_EXEC_PATH"}
    homes = dict.fromkeys(("HOME", "XDG_CONFIG_HOME"), os.devnull)
    return kept | homes | {"GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1"}


def _submodules(folder: Path, env: Mapping[str, str]) -> Iterator[tuple[str, str, str]]:
    """The address, the commit and the path of each."""
    listing = git(folder, "ls-files", "--stage", "-z", env=env)
    commits = {path: c for c, path in re.findall(r"(?:^|\0)160000 (\w+) 0\t([^\0]+)", listing)}
    if not commits:
        return
    # This resolves the addresses that are relative to the repository's own.
    git(folder, "submodule", "init", env=env)
    settings = _settings(folder, ".git/config", env)
    for key, path in _settings(folder, ".gitmodules", env).items():
        name, _, last = key.rpartition(".")
        is_wanted = f"{name}.url" in settings and settings.get(f"{name}.update") != "none"
        if last == "path" and path in commits and is_wanted:
            yield settings[f"{name}.url"], commits.pop(path), path


def _settings(folder: Path, file: str, env: Mapping[str, str]) -> dict[str, str]:
    entries = git(folder, "config", "--file", file, "--list", "-z", env=env).split("\0")
    return {key: value for key, _, value in (entry.partition("\n") for entry in entries)}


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
