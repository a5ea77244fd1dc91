"""On random folders, nixgen and its builders take what git lists, with and without .git."""

import json
import os
import random
import shutil
import stat
from pathlib import Path

import pytest

from nixgen.manifest.local.files import copy_files
from nixgen.manifest.local.named import NamedPath, Use
from nixgen.manifest.local.patterns import as_line
from nixgen.manifest.local.selection import select
from nixgen.manifest.local.tree import read_tree
from support.nixes import RELEASES
from support.projects import REPOSITORY, git

NAMES = [
    "a",
    "b",
    "ab",
    "data",
    "a.py",
    "b.log",
    ".hid",
    "x y",
    "voilà",
    "[a]",
    "#c",
    "!d",
    "7",
    "A",
]
GLOBS = [
    *("a", "b", "data", "a.py", "x y", "voilà", "A", "a*", "*.log", "*.py", "*", "**", "?", "??"),
    *(
        ".*",
        "[ab]",
        "[!a]",
        "[a-c]*",
        "\\[a]",
        "\\#c",
        "\\!d",
        "[[:digit:]]",
        "voil??",
        "a+",
        "(a|b)",
    ),
]
NO_SETTINGS = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "HOME": os.devnull}


def pattern(rng):
    glob = "/".join(rng.choices(GLOBS, k=rng.choice([1, 1, 1, 2, 2, 3])))
    return "".join(
        [rng.choice(["", "", "!"]), rng.choice(["", "", "/"]), glob, rng.choice(["", "", "/"])]
    )


def fill(folder, rng, depth, nested):
    folder.mkdir()
    for name in rng.sample(NAMES, rng.randint(3, 7)):
        path, kind = folder / name, rng.random()
        if kind < 0.4 and depth < 3:
            fill(path, rng, depth + 1, nested)
            if kind < 0.05:
                nested.append(path)
        elif kind < 0.5:
            path.symlink_to(rng.choice(["a", "..", "data/b"]))
        else:
            path.write_text(str(rng.random()))
            path.chmod(rng.choice([0o644, 0o600, 0o755, 0o700, 0o654]))
    if rng.random() < 0.6:
        lines = [pattern(rng) + rng.choice(["", "", "", "  "]) for _ in range(rng.randint(1, 4))]
        text = rng.choice(["\n", "\r\n"]).join([*lines, "# a", ""])
        (folder / ".gitignore").write_bytes((rng.choice(["", "", "\ufeff"]) + text).encode())


def add_all(folder):
    git(folder, "init", "--quiet", **NO_SETTINGS)
    git(folder, "add", "-A", **NO_SETTINGS)


def listed_by_git(folder):
    """Each with its mode, and with those of nested repositories."""
    found = {}
    for line in git(folder, "ls-files", "-z", "--stage").split("\0")[:-1]:
        mode, name = line[:6], line.partition("\t")[2]
        if mode == "160000":
            found |= {f"{name}/{n}": m for n, m in listed_by_git(folder / name).items()}
        else:
            found[name] = mode
    return found


def without_excluded(files, root, exclude, scratch):
    """As git reads these patterns, in a copy that has no others."""
    names = [name for name in files if name.rpartition("/")[2] != ".gitignore"]
    copy_files(root, names, scratch)
    for name in files.keys() - {*names}:
        (scratch / name).parent.mkdir(parents=True, exist_ok=True)
        (scratch / name).touch()
    git(scratch, "init", "--quiet")
    options = [f"--exclude={line}" for line in exclude]
    left = git(scratch, "ls-files", "-z", "--others", *options).split("\0")[:-1]
    return {name: files[name] for name in left}


def modes_below(folder):
    found = {}
    for parent, folders, files in os.walk(folder):
        for path in (Path(parent, name) for name in (*folders, *files)):
            mode = os.lstat(path).st_mode
            if not stat.S_ISDIR(mode):
                kind = "120000" if stat.S_ISLNK(mode) else "100755" if mode & 0o100 else "100644"
                found[os.path.relpath(path, folder)] = kind
    return found


def taken_by_nixgen(root, exclude, scratch):
    selection = select(read_tree(root), NamedPath((), "src", Use.COPIED, exclude))
    assert selection.untracked == []
    copy_files(root, selection.files, scratch)
    return modes_below(scratch / "src")


def taken_by_the_builders(root, exclude, nix):
    """As for a folder that Nix has copied whole."""
    expression = f"""
        (import {REPOSITORY}/overlays/local-files.nix {{ local.kept = [ ]; self = {{ }}; }} {{
          lib = import {REPOSITORY}/overlays/lib.nix;
          root = {root};
        }} {{ }}).localFiles (_: true) {{
          path = "src";
          exclude = builtins.fromJSON (builtins.getEnv "EXCLUDE");
        }}
    """
    env = os.environ | {"EXCLUDE": json.dumps(list(map(as_line, exclude)))}
    return modes_below(nix.run("eval", "--impure", "--raw", "--expr", expression, env=env).stdout)


@pytest.mark.parametrize("seed", range(int(os.environ.get("TEST_SEEDS", 40))))
def test_the_files_taken_are_those_that_git_lists(tmp_path, seed):
    rng, root, nested = random.Random(seed), tmp_path / "project", []
    root.mkdir()
    fill(root / "src", rng, 0, nested)
    (root / ".gitignore").write_text(f"{pattern(rng)}\nsrc/{pattern(rng).lstrip('!/')}\n!/src\n")
    for folder in nested:
        (folder / "own").touch()
        add_all(folder)
        git(folder, "commit", "--allow-empty", "--message=all")
    add_all(root)
    exclude = tuple(pattern(rng) for _ in range(rng.randint(0, 3)))
    files = {n.removeprefix("src/"): m for n, m in listed_by_git(root).items() if n != ".gitignore"}
    (tmp_path / "oracle").mkdir()
    expected = without_excluded(files, root / "src", exclude, tmp_path / "oracle")

    assert taken_by_nixgen(root, exclude, tmp_path / "in git") == expected
    shutil.rmtree(root / ".git")
    assert taken_by_nixgen(root, exclude, tmp_path / "outside") == expected
    if expected:
        nix = list(RELEASES.values())[seed % len(RELEASES)]
        assert taken_by_the_builders(root, exclude, nix) == expected
