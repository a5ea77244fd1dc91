"""One layer of the direct builder: store paths, the rest of a closure, or a ready archive."""

import shutil
from pathlib import Path

from ..lib.step import exported_closure, run_step
from ..lib.trees import link_text, walk
from .blobs import layer_blob
from .tar import TarWriter


def main(
    out: Path,
    label: str,
    compression: str,
    paths: list[str] | None = None,
    closure_without: list[str] | None = None,
    archive: str | None = None,
) -> None:
    if closure_without is not None:
        paths = list(exported_closure() - set(closure_without))
    with layer_blob(out / "000", compression, label) as sink:
        if archive is not None:
            with Path(archive).open("rb") as stream:
                shutil.copyfileobj(stream, sink)
        else:
            with TarWriter(sink) as tar:
                _add_store_paths(tar, paths or [])


def _add_store_paths(tar: TarWriter, paths: list[str]) -> None:
    tar.directory("/nix", 0o755)
    tar.directory("/nix/store", 0o755)
    for root in sorted(set(paths)):
        for path in walk(Path(root)):
            if path.is_symlink():
                tar.link(str(path), link_text(path))
            elif path.is_dir():
                tar.directory(str(path), 0o555)
            else:
                tar.file(str(path), path, 0o555 if path.stat().st_mode & 0o100 else 0o444)


if __name__ == "__main__":
    run_step(main)
