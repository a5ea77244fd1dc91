"""nix/mirrors.nix, which is committed, and so holds no address from the user's settings."""

import re
from collections.abc import Mapping
from pathlib import Path

from nixgen.lock.fingerprints import digest
from nixgen.manifest.project import Project
from nixgen.net import mirrors

FILE_NAME = "nix/mirrors.nix"
_MARK = "# For the manifest's [mirrors] with the hash"


def recorded_mirrors(root: Path) -> dict[str, str]:
    """The base addresses that Nix will use, by mirror name."""
    return dict(re.findall(r'([\w-]+)"? = "([^"]*)";', (root / FILE_NAME).read_text("utf-8")))


def is_current(project: Project) -> bool:
    """Told by its last line, as asking the clients would slow a lock that has nothing to do."""
    file = project.root / FILE_NAME
    return file.is_file() and _last_line(project.manifest.mirrors) in file.read_bytes()


def is_for_other_mirrors(project: Project) -> bool:
    file = project.root / FILE_NAME
    has_a_say = project.manifest.mirrors or (file.is_file() and _MARK.encode() in file.read_bytes())
    return bool(has_a_say) and not is_current(project)


def mirror_list(project: Project, lock_text: str) -> bytes:
    from nixgen.flake.render import mirrors_file

    declared = project.manifest.mirrors
    # Nix cannot fetch from one that only a variable names, but `nixgen build` can.
    bases = {
        name: declared.get(name) or mirrors.public(name) or f"mirror://{name}/"
        for name in sorted(set(re.findall(r'"mirror://([^/"]+)/', lock_text)))
    }
    return mirrors_file(bases) + _last_line(declared) + b"\n"


def _last_line(declared: Mapping[str, str]) -> bytes:
    return f"{_MARK} {digest(declared)[:16]}.".encode()
