"""OpenSSH, made to read its settings from /etc/ssh, not from the store."""

from pathlib import Path
from typing import Any

from ..lib.step import run_step
from .conda_prefix import Prefix


def main(out: Path, prefix: dict[str, Any]) -> None:
    Prefix.from_nix(prefix).install(out)
    for name in ("ssh_config", "sshd_config", "ssh_known_hosts"):
        (out / "etc" / name).unlink(missing_ok=True)
        (out / "etc" / name).symlink_to(f"/etc/ssh/{name}")


if __name__ == "__main__":
    run_step(main)
