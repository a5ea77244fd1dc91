"""An image under Docker's kind of manifest, for clients that cannot ask for an OCI one."""

import json
from collections.abc import Iterator
from contextlib import contextmanager

from nixgen.errors import Line, refusal
from nixgen.host.files import cache_folder
from nixgen.host.scratch import scratch_folder
from nixgen.oci.images import Layout, digest_of

_MANIFEST = "application/vnd.docker.distribution.manifest.v2+json"
_CONFIG = "application/vnd.docker.container.image.v1+json"
_LAYER = "application/vnd.docker.image.rootfs.diff.tar.gzip"


@contextmanager
def with_docker_manifest(image: Layout) -> Iterator[Layout]:
    """Yields a layout with the same configuration and layers. Its digest differs."""
    if not all(layer["mediaType"].endswith("+gzip") for layer in image.layers):
        cause = "Docker's manifest cannot describe zstd layers"
        raise refusal(Line("--format"), cause, "Remove image.compression from the manifest.")

    def retyped(descriptor: dict[str, object], kind: str) -> dict[str, object]:
        return {"mediaType": kind, "size": descriptor["size"], "digest": descriptor["digest"]}

    with image.open_blob(image.digest) as stream:
        config = json.load(stream)["config"]
    manifest = {
        "schemaVersion": 2,
        "mediaType": _MANIFEST,
        "config": retyped(config, _CONFIG),
        "layers": [retyped(layer, _LAYER) for layer in image.layers],
    }
    content = json.dumps(manifest).encode()
    listed = {"mediaType": _MANIFEST, "size": len(content), "digest": digest_of(content)}
    with scratch_folder(cache_folder("exports")) as folder:
        blobs = folder / "blobs/sha256"
        blobs.mkdir(parents=True)
        for blob in image.folder.glob("blobs/sha256/*"):
            (blobs / blob.name).symlink_to(blob)
        (blobs / digest_of(content).partition(":")[2]).write_bytes(content)
        (folder / "oci-layout").symlink_to(image.folder / "oci-layout")
        (folder / "index.json").write_text(json.dumps({"schemaVersion": 2, "manifests": [listed]}))
        yield Layout(folder, image.platform)
