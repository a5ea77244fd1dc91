"""Hashes of what a project asks for, which say whether its lock still answers it."""

import hashlib
import json
from typing import Any

import attrs

from nixgen.lock.model import Fingerprints
from nixgen.manifest.canonical import given_fields
from nixgen.manifest.requirements import Wanted
from nixgen.project import Project


def fingerprints(project: Project) -> Fingerprints:
    manifest = project.manifest
    requirements = attrs.evolve(project.requirements, files=[])
    packages: list[object] = [manifest.exclude_newer, manifest.cuda]
    packages += [manifest.system.packages, manifest.python]
    packages += filter(None, [manifest.libraries, manifest.image.ssh.enable])
    return Fingerprints(
        manifest=digest([manifest, requirements]), packages=digest([*packages, requirements])
    )


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, default=_plain, sort_keys=True).encode()).hexdigest()


def _plain(value: Any) -> object:
    """Without defaults, so that a key added by a later nixgen makes no lock stale."""
    if isinstance(value, Wanted):
        return [value.text, *sorted(value.hashes)]
    return given_fields(value)
