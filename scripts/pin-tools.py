"""Writes nixgen/lock/tools.toml anew. No image's digest depends on it."""

from pathlib import Path

from nixgen.lock.file import to_toml
from nixgen.resolve.conda.solver import Conda, locked

SPECS = {
    "apptainer": "apptainer",
    # Later ones refuse a layout whose blobs are links.
    "crane": "crane<0.21.7",
    "skopeo": "skopeo",
    "sqfstar": "squashfs-tools",
}


def main() -> None:
    conda = Conda(exclude_newer=None, offline=False)
    document = {}
    for program, spec in SPECS.items():
        packages = [locked(record) for _, record in sorted(conda.solve({spec: ()}).items())]
        document[program] = [{"url": p.url, "sha256": p.sha256} for p in packages]
    target = Path(__file__).parent.parent / "nixgen/lock/tools.toml"
    target.write_text(f"# Written by scripts/pin-tools.py.\n{to_toml(document)}")


if __name__ == "__main__":
    main()
