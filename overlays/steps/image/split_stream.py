"""Rewrites and compresses the layers of the Docker archive that dockerTools' script writes."""

import json
import subprocess
import tarfile
from pathlib import Path
from typing import IO

from ..lib.step import BuildError, clean_environment, run_step
from .blobs import layer_blob
from .tar import Sink, TarWriter


def main(out: Path, stream: str, compression: str) -> None:
    # nixpkgs' programs have a glibc of their own, which must not load this one's locales.
    env = {
        name: clean_environment()[name] for name in ("TMPDIR", "HOME", "PYTHONDONTWRITEBYTECODE")
    }
    seen: list[str] = []
    listed = None
    with subprocess.Popen([stream], stdout=subprocess.PIPE, env=env) as script:
        try:
            with tarfile.open(fileobj=script.stdout, mode="r|") as archive:
                for member in archive:
                    content = archive.extractfile(member)
                    if content and member.name.endswith("/layer.tar"):
                        with layer_blob(
                            out / f"{len(seen):03}", compression, "dockerTools"
                        ) as sink:
                            _rewrite(content, sink)
                        seen.append(member.name)
                    elif content and member.name == "manifest.json":
                        listed = json.load(content)[0]["Layers"]
        except tarfile.TarError as error:
            raise BuildError(f"{stream} wrote no whole archive: {error}") from error
        script.communicate()
    if script.returncode:
        raise BuildError(f"{stream} ended with status {script.returncode}")
    if listed != seen:
        raise BuildError(f"{stream} sent the layers {seen}, but its manifest lists {listed}")


def _rewrite(layer: IO[bytes], sink: Sink) -> None:
    with tarfile.open(fileobj=layer, mode="r|", bufsize=1 << 16) as entries, TarWriter(sink) as tar:
        for entry in entries:
            tar.copy(entry, entries.extractfile(entry) if entry.isfile() else None)


if __name__ == "__main__":
    run_step(main)
