"""Giving an image to the container engine on this host."""

import shutil

from nixgen.errors import NixgenError
from nixgen.host import console
from nixgen.host.files import cache_folder
from nixgen.oci.exports import LINK, SOURCE, workspace, write_draft
from nixgen.oci.places import Layout
from nixgen.oci.tools import run_tool

ENGINES = ("podman", "docker")


def find_engine(asked: str | None) -> str:
    wanted = [asked] if asked else ENGINES
    if engine := next(filter(shutil.which, wanted), None):
        return engine
    raise NixgenError(
        f"this host has no {' or '.join(wanted)}",
        "Install one, or do without: `nixgen run`, `nixgen export` or `nixgen push`.",
    )


def load_image(image: Layout, name: str, engine: str) -> None:
    # In the cache, as /tmp is often in memory and Docker's archive is as large as the image.
    with workspace(image, cache_folder("exports")) as folder:
        if engine == "podman":
            with console.working("Loading into Podman"):
                identity = run_tool(["podman", "pull", "--quiet", SOURCE], folder).split()[-1]
            run_tool(["podman", "tag", identity, name], folder)
            # It also made a name of the folder's.
            run_tool(["podman", "untag", identity, LINK], folder)
        else:
            archive = write_draft(image, name, "docker-archive", folder)
            # Through Docker's own client, which knows the user's context and DOCKER_HOST.
            with console.working("Loading into Docker"):
                run_tool(["docker", "load", "--input", archive], folder)
