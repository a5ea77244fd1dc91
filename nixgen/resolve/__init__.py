"""From a checked project to its lock. Most of this is slow to import, and seldom needed."""

from collections.abc import Sequence

from nixgen.lock.model import Lock
from nixgen.manifest.project import Project


def resolve(
    project: Project, previous: Lock | None, update: Sequence[str] | None, *, offline: bool
) -> Lock:
    """Keeps the pins of `previous`, except those named in `update`; an empty `update` is all."""
    from nixgen.resolve.project import resolve_project

    return resolve_project(project, previous, update, offline=offline)
