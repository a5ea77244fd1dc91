"""What conda's environment files add to the manifest: packages, Python's version and variables."""

import re
from collections.abc import Sequence

from attrs import evolve
from packaging.specifiers import InvalidSpecifier, SpecifierSet

from nixgen.errors import Keys, Line, Problems
from nixgen.manifest.model import Manifest
from nixgen.manifest.python.interpreter import DEFAULT_PYTHON, allows, nearest_allowed_version
from nixgen.manifest.python.requirements import Environment
from nixgen.values import checks

# An export lists these. The image has one C and C++ run time, and a newer one serves older builds.
_RUN_TIME = re.compile(
    r"_libgcc_mutex|_openmp_mutex|lib(gcc|stdcxx)(-ng)?|libgomp|ld_impl_linux-\w+"
)


def with_environments(
    manifest: Manifest, environments: Sequence[Environment], problems: Problems
) -> tuple[Manifest, dict[Keys, Line]]:
    """Also returns the line behind each key that was added. The manifest's own entries win."""
    python = manifest.python
    assert python is not None
    lines: dict[Keys, Line] = {}
    versioned = {_name_of(spec) for spec in python.conda if spec != _name_of(spec)} - {"python"}
    for spec, line in (one for environment in environments for one in environment.specs):
        name = _name_of(spec)
        # Every image has pip.
        if (
            spec in ("pip", "python", *python.conda)
            or name in versioned
            or _RUN_TIME.fullmatch(name)
        ):
            continue
        lines["python", "conda", len(python.conda)] = line
        python = evolve(python, conda=(*python.conda, spec))
        if name == "python":
            try:
                version = _python_version(spec, python.version)
            except checks.InvalidValueError as error:
                problems.add(line, error.cause, error.way_out)
            else:
                lines |= {("python", "version"): line} if version != python.version else {}
                python = evolve(python, version=version)

    variables = {name: one for file in environments for name, one in file.variables.items()}
    added = {name: one for name, one in variables.items() if name not in manifest.image.env}
    lines |= {("image", "env", name): line for name, (_, line) in added.items()}
    env = {name: value for name, (value, _) in added.items()} | manifest.image.env
    return evolve(manifest, python=python, image=evolve(manifest.image, env=env)), lines


def _name_of(spec: str) -> str:
    return re.split(r"[^\w.-]", spec)[0]


def _python_version(spec: str, chosen: str | None) -> str | None:
    """None for a range with the default in it. The solver also gets `spec` itself."""
    allowed = _as_python_range(spec)
    minor = int(DEFAULT_PYTHON.partition(".")[2])
    neighbours = (f"3.{minor - 1}", f"3.{minor + 1}")
    if (
        not chosen
        and allows(allowed, DEFAULT_PYTHON)
        and any(allows(allowed, v) for v in neighbours)
    ):
        return None
    version = chosen or nearest_allowed_version(allowed)
    if allows(allowed, version):
        return version
    if chosen:
        cause = f"this asks for {spec}, but the image has Python {chosen}"
        raise checks.InvalidValueError(cause, "Change this, or python.version in nixgen.toml.")
    oldest = ".".join(map(str, checks.OLDEST_PYTHON))
    raise checks.InvalidValueError(f"{spec} is not supported", f"Use Python {oldest} or later.")


def _as_python_range(spec: str) -> SpecifierSet:
    # The build follows a second `=`, or a space.
    versions = re.sub(r"(?<=[\d*])(=|\s+(?![\s,<>=!~])).*", "", spec.removeprefix("python"))
    clauses = []
    for clause in filter(None, versions.replace(" ", "").split(",")):
        written = clause.lstrip("<>=!~")
        operator, version = clause.removesuffix(written), written.rstrip(".*")
        is_prefix = operator in ("", "=") or (version != written and operator in ("==", "!="))
        if version:
            clauses.append(
                f"{operator.ljust(2, '=')}{version}.*" if is_prefix else operator + version
            )
    try:
        return SpecifierSet(",".join(clauses))
    except InvalidSpecifier:
        cause = f"cannot tell which Python `{spec}` is"
        raise checks.InvalidValueError(cause, "Write it as in python=3.12.") from None
