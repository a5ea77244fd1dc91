"""A cluster's login node: an ordinary user, no /nix, and nix-portable's stand-in for Nix."""

from pathlib import Path

from support.projects import NIXGEN, REPOSITORY, Project

NIX_PORTABLE = REPOSITORY / "tests/stand_ins/nix-portable"


def login_node(*, namespaces, name="login"):
    """The start of a command that runs the rest there. The user owns the caller's files."""
    command = ["bwrap", "--unshare-user", "--uid", "1000", "--gid", "1000"]
    command += ["--unshare-uts", "--hostname", name, *([] if namespaces else ["--disable-userns"])]
    for entry in Path("/").iterdir():
        if entry.is_symlink():
            command += ["--symlink", str(entry.readlink()), str(entry)]
        elif entry.name != "nix":
            command += ["--dev-bind", str(entry), str(entry)]
    return [*command, "--remount-ro", "/"]


def on_login_node(project, store, **node):
    """The same project, whose commands run there with nix-portable's folder in `store`."""
    variables = (f"NIXGEN_NIX={NIX_PORTABLE}", f"NIXGEN_STORE={store}")
    return Project(project.root, [*login_node(**node), "env", *variables, *NIXGEN])
