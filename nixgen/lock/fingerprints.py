"""Hashes of what a project asks for, which say whether its lock still answers it."""

import hashlib
import json
from typing import Any

import attrs

from nixgen.lock.model import Fingerprints
from nixgen.manifest.canonical import given_fields
from nixgen.manifest.project import Project
from nixgen.manifest.python.requirements import Wanted
from nixgen.values.checks import Lowered


def fingerprints(project: Project, *, as_written: bool = False) -> Fingerprints:
    """`as_written` gives those of the first release, which kept the capitals in conda names."""
    manifest = project.manifest.for_digests
    requirements = attrs.evolve(project.requirements, files=[])
    packages: list[object] = [manifest.exclude_newer, manifest.cuda]
    packages += [manifest.system.packages, manifest.python]
    packages += filter(None, [manifest.libraries, manifest.image.ssh.enable])
    return Fingerprints(
        manifest=digest([manifest, requirements], as_written),
        packages=digest([*packages, requirements], as_written),
    )


def digest(value: object, as_written: bool = False) -> str:
    text = json.dumps(_plain(value, as_written), sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()


def _plain(value: Any, as_written: bool) -> object:
    """Without defaults, so that a key added by a later nixgen makes no lock stale."""
    if isinstance(value, Wanted):
        return [value.text, *sorted(value.hashes)]
    if attrs.has(type(value)):
        value = given_fields(value)
    if isinstance(value, dict):
        return {key: _plain(item, as_written) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item, as_written) for item in value]
    return value.written if as_written and isinstance(value, Lowered) else value
