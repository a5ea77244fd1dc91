"""What Nix must be told about the file system of a relocated store."""

import os
from pathlib import Path

from nixgen.host.mounts import mount_of

IGNORED_BY_EVERY_NIX = ("security.selinux", "system.nfs4_acl")


def attributes_to_ignore(store_root: Path) -> list[str]:
    """Nix fails on an extended attribute that it cannot remove, and Lustre gives each file one."""
    is_relocated = store_root != Path("/")
    return ["lustre.lov"] if is_relocated and mount_of(store_root).title == "Lustre" else []


def variables_for(store_root: Path) -> dict[str, str]:
    """Unlike an option, a variable also reaches the Nix that nix-portable runs for itself."""
    if not (names := attributes_to_ignore(store_root)):
        return {}
    setting = f"extra-ignored-acls = {' '.join(names)}"
    return {"NIX_CONFIG": f"{os.environ.get('NIX_CONFIG', '')}\n{setting}"}
