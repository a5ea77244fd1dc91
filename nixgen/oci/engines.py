"""Loads an image into Podman or Docker on this host."""

import shutil

from nixgen.errors import NixgenError
from nixgen.host import console
from nixgen.host.files import cache_folder
from nixgen.oci.exports import LINK, SOURCE, export_in_workspace, workspace
from nixgen.oci.images import Layout
from nixgen.oci.tools import run_tool

ENGINES = ("podman", "docker")


def find_engine(requested: str | None) -> str:
    candidates = [requested] if requested else ENGINES
    if engine := next(filter(shutil.which, candidates), None):
        return engine
    raise NixgenError(
        f"this host has no {' or '.join(candidates)}",
        "Install one, or do without: `nixgen run`, `nixgen export` or `nixgen push`.",
    )


def load_image(image: Layout, name: str, engine: str) -> None:
    # Work in the cache, since /tmp is often in memory and Docker's archive is image-sized.
    with workspace(image, cache_folder("exports")) as folder:
        if engine == "podman":
            with console.working("Loading into Podman"):
                image_id = run_tool(["podman", "pull", "--quiet", SOURCE], folder).split()[-1]
            run_tool(["podman", "tag", image_id, name], folder)
            # Podman also named the image after the folder that it came from.
            run_tool(["podman", "untag", image_id, LINK], folder)
        else:
            # Docker before 23 has no zstd, and gets such layers unpacked.
            has_zstd = any(layer["mediaType"].endswith("zstd") for layer in image.layers)
            kind = "docker-archive" if has_zstd else "oci-archive"
            archive = export_in_workspace(image, name, kind, folder)
            # Use Docker's own client, which knows the user's context and DOCKER_HOST.
            with console.working("Loading into Docker"):
                run_tool(["docker", "load", "--input", archive], folder)
