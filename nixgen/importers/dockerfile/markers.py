"""Evaluates a requirement's environment marker for the image, not for this machine."""

from packaging.markers import Marker

from nixgen.importers.dockerfile.stage import Stage
from nixgen.stack.platforms import DEFAULT_PLATFORM

_PLATFORM = {
    "os_name": "posix",
    "sys_platform": "linux",
    "platform_system": "Linux",
    "platform_machine": DEFAULT_PLATFORM.machine,
    "implementation_name": "cpython",
    "platform_python_implementation": "CPython",
}


def holds(stage: Stage, marker: str) -> bool | None:
    """Returns None if the marker is invalid, or depends on details that are not known yet."""
    if "platform_release" in marker or "platform_version" in marker:
        return None
    known = stage.draft.get("python", "version") or stage.fallbacks.get("python", "version")
    series = [known] if known else [f"3.{minor}" for minor in range(6, 20)]
    pythons = [f"{version}.{patch}".split(".")[:3] for version in series for patch in (0, 99)]
    try:
        results = {Marker(marker).evaluate(_environment(python)) for python in pythons}
    except (ValueError, KeyError):
        return None
    return results.pop() if len(results) == 1 else None


def _environment(python: list[str]) -> dict[str, str]:
    full = dict.fromkeys(("python_full_version", "implementation_version"), ".".join(python))
    return _PLATFORM | full | {"python_version": ".".join(python[:2])}
