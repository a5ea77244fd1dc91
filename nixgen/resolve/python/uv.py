"""Running uv: requirements in, pinned files out."""

import re
import tempfile
import tomllib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import tomlkit
from attrs import evolve, frozen
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from nixgen.errors import NixgenError
from nixgen.lock.model import PythonPackage
from nixgen.net import pypi, timeouts
from nixgen.net.download import for_another_client
from nixgen.net.uv_process import run_uv
from nixgen.resolve.conda.solver import GLIBC
from nixgen.resolve.python.indexes import Indexes
from nixgen.values import variables
from nixgen.values.addresses import IN_TEXT

_UNREACHABLE = re.compile(r"Failed to fetch|error sending request|Network connectivity is disabled")
_ADDRESS = re.compile(r"git\+(\w+://[^/]+/[^@#]+).*|(https?://[^#]+).*")


class UnresolvableError(Exception):
    """uv's own account of why the requirements cannot be met."""


@frozen(kw_only=True)
class Request:
    requirements: Sequence[str]
    constraints: Sequence[str] = ()
    overrides: Sequence[str] = ()
    excludes: Sequence[str] = ()
    preferred: Sequence[PythonPackage] = ()
    known_metadata: Sequence[dict[str, Any]] = ()
    options: Sequence[str] = ()


@frozen(kw_only=True)
class Uv:
    python: Path | str
    """An interpreter of the image's version, as uv runs old sdists' setup.py to resolve them."""
    indexes: Indexes
    exclude_newer: str | None
    offline: bool
    compiled: Sequence[str] = ()
    """What `create_environment` leaves out: too large to fetch, or the project's own to build."""
    in_tables: Sequence[str] = ()
    """The requirements that the manifest gives its extensions."""
    refresh: Sequence[str] = ()
    """Options that make uv ask the index again, instead of its cache."""

    def pins(self, request: Request) -> list[dict[str, Any]]:
        """The `packages` of a pylock.toml, with addresses as the project writes them.

        One that is from PyPI or from its mirror has the key `pypi`, which says where that is.
        """
        # uv takes a package from its own index only if the project itself requires it. So one that
        # another package turns out to need is required too, and the resolution is made again.
        undecided = self._bound_to_an_index() - set(map(_name_of, request.requirements))
        # Until then it has no dependencies, so that no namesake on another index is ever run.
        inert = [*request.known_metadata, *({"name": name} for name in sorted(undecided))]
        try:
            pins = self._pins(evolve(request, known_metadata=inert))
            needed = undecided & {pin["name"] for pin in pins}
        except UnresolvableError as error:
            if not (needed := undecided & set(re.findall(r"[\w-]+", str(error)))):
                raise
        if needed:
            return self.pins(evolve(request, requirements=[*request.requirements, *sorted(needed)]))
        own, written = self._from_own_indexes(request, pins), self._addresses(request)
        for pin in pins:
            if _is_from_an_index(pin) and pin["name"] not in own:
                pin["pypi"] = self.indexes.mirror or pypi.public_index()
            others = (pin[kind] for kind in ("sdist", "archive", "vcs") if kind in pin)
            for file in (*pin.get("wheels", ()), *others):
                if "url" in file:
                    file["url"] = variables.as_written(file["url"], written)
        return pins

    def _from_own_indexes(self, request: Request, pins: list[dict[str, Any]]) -> set[str]:
        """A file's address does not tell: any index may keep its files anywhere, in any layout."""
        found = [pin for pin in pins if _is_from_an_index(pin)]
        if not (found and self.indexes.own):
            return set()
        again = Request(
            requirements=[f"{pin['name']}==={pin['version']}" for pin in found],
            known_metadata=[{"name": pin["name"]} for pin in found],
            options=request.options,
        )
        with tempfile.TemporaryDirectory() as scratch:
            result = Path(scratch, "requirements.txt")
            self._compile(again, result, "--no-annotate", "--emit-index-annotation")
            listed = re.findall(r"^([\w.-]+)==.*\s+# from (\S+)", result.read_text("utf-8"), re.M)
        return {name for name, index in listed if self.indexes.is_own(index)}

    def expanded(self, requirement: str) -> str:
        """As uv must have it. Left to itself, uv would expand a variable for any host."""
        if not (address := _address_of(requirement)):
            return requirement
        logins, is_git = self.indexes.logins, f"git+{address}" in requirement
        sent = for_another_client(address, logins, "/info/refs" * is_git, offline=self.offline)
        return requirement.replace(address, sent if is_git else logins.added_to(sent), 1)

    def _addresses(self, request: Request) -> list[str]:
        """Those in which a variable may stand."""
        asked = (*request.requirements, *request.constraints, *request.overrides, *self.in_tables)
        found = [*map(_address_of, asked), self.indexes.mirror]
        return [*filter(None, found), *self.indexes.own]

    def _pins(self, request: Request) -> list[dict[str, Any]]:
        with tempfile.TemporaryDirectory() as scratch:
            result = Path(scratch, "pylock.toml")
            result.write_text(tomlkit.dumps(_as_pylock(request.preferred)))
            self._compile(request, result, *self.refresh)
            return list(tomllib.loads(result.read_text("utf-8")).get("packages", []))

    def _bound_to_an_index(self) -> set[str]:
        return {_name_of(name) for index in self.indexes.asked.indexes for name in index.packages}

    def dependencies(self, request: Request, pins: list[dict[str, Any]]) -> dict[str, set[str]]:
        """What each of `pins` needs. Only uv's requirements.txt format says so."""
        with tempfile.TemporaryDirectory() as scratch:
            result = Path(scratch, "requirements.txt")
            versions = (f"{pin['name']}=={pin['version']}\n" for pin in pins if "version" in pin)
            result.write_text("".join(versions))
            bound = sorted(self._bound_to_an_index() & {pin["name"] for pin in pins})
            request = evolve(request, requirements=[*request.requirements, *bound])
            try:
                # `pins` has just filled uv's cache, unless the index forbids that.
                evolve(self, offline=True)._compile(request, result, "--annotation-style=line")
            except (NixgenError, UnresolvableError):
                self._compile(request, result, "--annotation-style=line")
            lines = re.findall(r"^([\w.-]+).*# via (.*)$", result.read_text("utf-8"), re.MULTILINE)
        needs: dict[str, set[str]] = {pin["name"]: set() for pin in pins}
        for name, dependants in lines:
            for dependant in set(dependants.split(", ")) & needs.keys():
                needs[dependant].add(name)
        return needs

    def create_environment(self, folder: Path, requirements: Sequence[str]) -> None:
        """A virtual environment with `requirements`, on this host."""
        request = Request(requirements=requirements, excludes=self.compiled)
        venv = ("venv", "--allow-existing", "--python", str(self.python), str(folder))
        self._run(request, folder.parent, *venv)
        if requirements:
            install = ("pip", "install", "--python", str(folder), "-r", "pyproject.toml")
            self._run(request, folder.parent, *install, *self._options(request))

    def _compile(self, request: Request, result: Path, *options: str) -> None:
        self._run(
            request,
            result.parent,
            *("pip", "compile", "pyproject.toml", "--no-header", "-o", result.name),
            *("--python", str(self.python)),
            f"--python-platform=x86_64-manylinux_{GLIBC.replace('.', '_')}",
            *self._options(request),
            *request.options,
            *options,
        )

    def _options(self, request: Request) -> list[str]:
        prereleases = "allow" if self.indexes.asked.prereleases else "if-necessary"
        options = ["--resolution=highest", f"--prerelease={prereleases}"]
        if self.exclude_newer:
            options.append(f"--exclude-newer={self.exclude_newer}")
            asked = [*request.requirements, *request.constraints, *request.overrides]
            options += [f"--exclude-newer-package={name}=false" for name in _exactly_pinned(asked)]
        return options

    def _settings(self, request: Request) -> dict[str, Any]:
        def expanded(requirements: Iterable[str]) -> list[str]:
            return list(map(self.expanded, requirements))

        return self.indexes.for_uv(offline=self.offline) | {
            "constraint-dependencies": expanded(request.constraints),
            "override-dependencies": expanded(request.overrides),
            "exclude-dependencies": list(request.excludes),
            # Fails at once, so that nixgen asks such a package itself, without torch's gigabytes.
            "build-constraint-dependencies": ["torch<0"],
            "dependency-metadata": list(request.known_metadata),
        }

    def _run(self, request: Request, folder: Path, *arguments: str) -> None:
        result = run_uv(
            folder,
            [*arguments, *(["--offline"] if self.offline else [])],
            requirements=list(map(self.expanded, request.requirements)),
            settings=self._settings(request),
            # uv keeps what a setup.py requires, whichever Python it said that under.
            cache=Path(self.python).resolve().name,
        )
        written = self._addresses(request)
        report = IN_TEXT.sub(
            lambda url: variables.as_written(url[0], written), result.stderr.strip()
        )
        if result.returncode and _UNREACHABLE.search(report):
            raise NixgenError(f"cannot reach a Python index:\n{report}", timeouts.WAY_OUT)
        if result.returncode:
            raise UnresolvableError(report)


def _is_from_an_index(pin: dict[str, Any]) -> bool:
    return "wheels" in pin or "sdist" in pin


def _address_of(requirement: str) -> str | None:
    """Without a revision or a fragment."""
    found = "://" in requirement and _ADDRESS.fullmatch(Requirement(requirement).url or "")
    return found[1] or found[2] if found else None


def _name_of(requirement: str) -> str:
    return canonicalize_name(Requirement(requirement).name)


def _exactly_pinned(requirements: Iterable[str]) -> list[str]:
    return sorted(
        {
            canonicalize_name(requirement.name)
            for requirement in map(Requirement, requirements)
            for clause in requirement.specifier
            if clause.operator in ("==", "===") and "*" not in clause.version
        }
    )


def _as_pylock(packages: Iterable[PythonPackage]) -> dict[str, Any]:
    """uv keeps the versions and commits that it finds in the file that it is told to write."""

    def entry(package: PythonPackage) -> dict[str, Any]:
        pin: dict[str, Any] = {"name": package.name, "version": package.version}
        if (source := package.source) and source.commit and "${" not in source.url:
            asked = {"requested-revision": source.rev} if source.rev else {}
            pin["vcs"] = {"type": "git", "url": source.url, "commit-id": source.commit, **asked}
        return pin

    return {"lock-version": "1.0", "created-by": "uv", "packages": [entry(p) for p in packages]}
