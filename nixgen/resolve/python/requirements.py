"""The project's requirements as uv gets them: git ones at a commit, local wheels by full path."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from attrs import frozen
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from nixgen.errors import Problems
from nixgen.lock.model import PythonPackage, Source
from nixgen.manifest.python.requirements import RequirementEntry
from nixgen.resolve.python.context import PythonContext
from nixgen.resolve.python.extensions import PinnedExtension
from nixgen.resolve.python.reserved import reserved
from nixgen.resolve.python.stubs import stub_requirement
from nixgen.resolve.python.uv import FOR_THE_IMAGE, Request

GIT_URL = re.compile(r"git\+(?P<url>\w+://[^/]+/[^@#]+)(?:@(?P<rev>[^#]+))?(?P<fragment>#.*)?")


@frozen(kw_only=True)
class PinnedRequirements:
    packages: tuple[str, ...]
    overrides: tuple[str, ...]
    git_sources: Mapping[str, Source]
    failed: frozenset[str]
    """The names of the git requirements that could not be pinned."""


def pin_requirements(context: PythonContext, problems: Problems) -> PinnedRequirements:
    """nixgen picks the commits itself, as uv does not apply `exclude-newer` to branches."""
    written = context.project.requirements
    texts: dict[RequirementEntry, str] = {}
    sources: dict[str, Source] = {}
    for wanted in (*written.packages, *written.overrides):
        with problems.gathering():
            texts[wanted], source = _pinned(context, wanted, sources.get(wanted.name))
            sources |= {wanted.name: source} if source else {}
    local = context.files.local_wheels
    return PinnedRequirements(
        packages=tuple(local.as_requirement(w) or texts[w] for w in written.packages if w in texts),
        overrides=tuple(texts[w] for w in written.overrides if w in texts),
        git_sources=sources,
        failed=frozenset(w.name for w in (*written.packages, *written.overrides) if w not in texts),
    )


def _pinned(
    context: PythonContext, wanted: RequirementEntry, just_pinned: Source | None
) -> tuple[str, Source | None]:
    requirement = Requirement(wanted.text)
    if not (git := GIT_URL.fullmatch(requirement.url or "")):
        return wanted.text, None
    old = context.preferred.get(wanted.name)
    known = filter(None, [just_pinned, old.source if old else None])
    kept = next((one for one in known if (one.url, one.rev) == (git["url"], git["rev"])), None)
    source = context.sources.pin_git(git["url"], git["rev"], wanted.place, kept)
    requirement.url = f"git+{git['url']}@{source.commit}{git['fragment'] or ''}"
    return str(requirement), source


def by_name(requirements: Iterable[str]) -> dict[str, str]:
    return {canonicalize_name(Requirement(text).name): text for text in requirements}


def runtime_request(
    context: PythonContext,
    requirements: PinnedRequirements,
    extensions: Sequence[PinnedExtension],
    stubs: Path,
    also: Sequence[str] = (),
) -> Request:
    """What uv is asked for the image. It is valid for as long as the folder `stubs` exists."""
    written = context.project.requirements
    # Excluded, so that uv never takes a namesake from an index in place of one of these.
    unread = {canonicalize_name(name) for name in context.settings.extensions} - {
        extension.package.name for extension in extensions
    }
    tables = {canonicalize_name(name) for name in context.settings.extensions}
    locked = [context.locked.stub(n, stubs) for n in context.locked.packages if n not in tables]
    # An override replaces every requirement of its package, so it must name the same file.
    own = {e.package.name: e.as_requirement(stubs) for e in extensions} | by_name(locked)
    forced = {name for name in by_name(requirements.overrides) if name in context.locked} & {*own}
    overrides = [t for t in requirements.overrides if not by_name([t]).keys() & forced]
    overrides += (own[name] for name in sorted(forced))
    # With these stand-ins, `refuse_reserved` sees what asks for one, and no namesake is built.
    guards = [
        stub_requirement(stubs, PythonPackage(name=n, version="0"), ()) for n in reserved(context)
    ]
    settings = {
        key: written.uv_settings[key] for key in FOR_THE_IMAGE if key in written.uv_settings
    }
    has_a_say = {*context.preferred, *context.updating, *written.locked}
    suggested = (
        PythonPackage(name=name, version=version)
        for name, version in written.suggested.items()
        if name not in has_a_say
    )
    return Request(
        requirements=[
            _pip(context, settings),
            *locked,
            *also,
            *requirements.packages,
            *(extension.as_requirement(stubs) for extension in extensions),
        ],
        constraints=[*(wanted.text for wanted in written.constraints), *guards],
        overrides=overrides,
        excludes=[
            *context.settings.exclude,
            *written.left_out,
            *sorted(requirements.failed | unread),
        ],
        preferred=[*context.preferred.values(), *suggested],
        settings=settings,
        options=[
            *(f"--only-binary={name}" for name in written.only_binary),
            *(f"--no-binary={name}" for name in written.no_binary),
        ],
    )


def _pip(context: PythonContext, settings: Mapping[str, object]) -> str:
    """A project that asks for the lowest versions does not mean that of pip."""
    asked = context.project.requirements
    is_named = "pip" in (*asked.locked, *(w.name for w in (*asked.packages, *asked.constraints)))
    if "resolution" not in settings or is_named:
        return "pip"
    request = Request(requirements=["pip"], preferred=list(context.preferred.values()))
    return f"pip=={context.uv.resolve(request)[0].version}"
