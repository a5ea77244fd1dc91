"""Writes an OCI archive that Podman, containerd and Docker all load under the image's name."""

import io
import json
import os
import re
import tarfile
from pathlib import Path
from typing import IO

from nixgen.oci.images import Layout

_CHUNK = 2**20


def write_archive(image: Layout, name: str, file: Path) -> None:
    index = json.loads((image.folder / "index.json").read_bytes())
    (entry,) = index["manifests"]
    entry["annotations"] = entry.get("annotations", {}) | {
        "org.opencontainers.image.ref.name": name,
        # containerd takes a name as it is, while Docker and Kubernetes ask it for the full one.
        "io.containerd.image.name": full_name(name),
    }
    with image.open_blob(image.digest) as stream:
        config = json.load(stream)["config"]["digest"]
    layers = [layer["digest"] for layer in image.layers]
    # Docker's older image store reads only this file, as `docker save` writes it.
    for_docker = {"Config": _path(config), "RepoTags": [name], "Layers": list(map(_path, layers))}
    documents = {
        "oci-layout": {"imageLayoutVersion": "1.0.0"},
        "index.json": index,
        "manifest.json": [for_docker],
    }
    with tarfile.TarFile(file, "w", copybufsize=_CHUNK) as archive:
        for path, document in documents.items():
            _add(archive, path, io.BytesIO(json.dumps(document).encode()))
        for digest in dict.fromkeys([image.digest, config, *layers]):
            with image.open_blob(digest) as blob:
                _add(archive, _path(digest), blob)


def full_name(name: str) -> str:
    """Adds the registry and the namespace that Docker assumes for a name without them."""
    host, slash, rest = name.partition("/")
    if not (slash and re.search(r"[.:]|^localhost$", host)):
        host, rest = "docker.io", name
    return f"{host}/library/{rest}" if host == "docker.io" and "/" not in rest else f"{host}/{rest}"


def _path(digest: str) -> str:
    return f"blobs/{digest.replace(':', '/')}"


def _add(archive: tarfile.TarFile, path: str, content: IO[bytes]) -> None:
    header = tarfile.TarInfo(path)
    header.size = content.seek(0, os.SEEK_END)
    content.seek(0)
    archive.addfile(header, content)
