"""A stand-in for dockerTools' stream script: a Docker archive v1.2 on standard output."""

import hashlib
import io
import json
import sys
import tarfile
import tempfile
from pathlib import Path

repo_tag, description, customisation, *store_paths = sys.argv[1:]
image = json.loads(Path(description).read_bytes())
digests = []


def content_of(path):
    return path.read_bytes()


def store_layer(store_path, file):
    with tarfile.open(fileobj=file, mode="w") as layer:
        for name in ("/nix", "/nix/store"):
            folder = tarfile.TarInfo(name)
            folder.type, folder.mode, folder.mtime = tarfile.DIRTYPE, 0o755, 1
            layer.addfile(folder)
        for path in sorted([Path(store_path), *Path(store_path).rglob("*")]):
            layer.inodes.clear()
            entry = layer.gettarinfo(path)
            entry.name, entry.mtime, entry.uid, entry.gid = str(path), 1, 0, 0
            entry.uname = entry.gname = "root"
            layer.addfile(entry, io.BytesIO(content_of(path)) if entry.isfile() else None)


def send(name, file):
    entry = tarfile.TarInfo(name)
    entry.size = file.seek(0, io.SEEK_END)
    file.seek(0)
    archive.addfile(entry, file)


def send_layer(file):
    file.seek(0)
    digests.append(hashlib.file_digest(file, "sha256").hexdigest())
    print("Creating layer", len(digests), file=sys.stderr)
    send(f"{digests[-1]}/layer.tar", file)


with tarfile.open(fileobj=sys.stdout.buffer, mode="w|") as archive:
    for store_path in store_paths:
        with tempfile.TemporaryFile() as file:
            store_layer(store_path, file)
            send_layer(file)
    with Path(customisation).open("rb") as file:
        send_layer(file)

    image["rootfs"] = {"type": "layers", "diff_ids": [f"sha256:{digest}" for digest in digests]}
    config = json.dumps(image).encode()
    config_name = f"{hashlib.sha256(config).hexdigest()}.json"
    send(config_name, io.BytesIO(config))
    layers = [f"{digest}/layer.tar" for digest in digests]
    manifest = [{"Config": config_name, "RepoTags": [repo_tag], "Layers": layers}]
    send("manifest.json", io.BytesIO(json.dumps(manifest).encode()))
