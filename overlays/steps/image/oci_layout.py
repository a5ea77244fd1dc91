"""The OCI image layout around finished layers."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

from ..lib.step import run_step

_CREATED = "1970-01-01T00:00:01Z"
_MANIFEST = "application/vnd.oci.image.manifest.v1+json"


def main(
    out: Path,
    tag: str,
    config: dict[str, Any],
    annotations: dict[str, str],
    layers: list[str],
    architecture: str,
) -> None:
    platform = {"architecture": architecture, "os": "linux"}
    blobs = out / "blobs/sha256"
    blobs.mkdir(parents=True)
    described = []
    for file in (Path(folder, "layer.json") for folder in layers):
        layer = json.loads(file.read_bytes())
        described.append(layer)
        link = blobs / layer["descriptor"]["digest"].removeprefix("sha256:")
        if not link.exists():
            # Relative, so that the layout also opens in a store that is not at /nix.
            link.symlink_to(os.path.relpath(file.with_suffix(".blob"), blobs))

    image = platform | {
        "created": _CREATED,
        "config": config,
        "rootfs": {"type": "layers", "diff_ids": [layer["diff_id"] for layer in described]},
        "history": [
            {"created": _CREATED, "created_by": f"nixgen: {x['label']}"} for x in described
        ],
    }
    manifest = {
        "schemaVersion": 2,
        "mediaType": _MANIFEST,
        "config": _add_blob(blobs, "application/vnd.oci.image.config.v1+json", image),
        "layers": [layer["descriptor"] for layer in described],
        "annotations": annotations,
    }
    descriptor = _add_blob(blobs, _MANIFEST, manifest) | {
        "platform": platform,
        "annotations": {"org.opencontainers.image.ref.name": tag},
    }
    index = {
        "schemaVersion": 2,
        "mediaType": "application/vnd.oci.image.index.v1+json",
        "manifests": [descriptor],
    }
    (out / "index.json").write_bytes(_canonical(index))
    (out / "oci-layout").write_bytes(_canonical({"imageLayoutVersion": "1.0.0"}))
    (out / "digest").write_text(f"{descriptor['digest']}\n")


def _canonical(document: object) -> bytes:
    return json.dumps(document, sort_keys=True, separators=(",", ":")).encode()


def _add_blob(blobs: Path, media_type: str, document: object) -> dict[str, Any]:
    content = _canonical(document)
    digest = hashlib.sha256(content).hexdigest()
    (blobs / digest).write_bytes(content)
    return {"mediaType": media_type, "digest": f"sha256:{digest}", "size": len(content)}


if __name__ == "__main__":
    run_step(main)
