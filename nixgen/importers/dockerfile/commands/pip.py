"""pip's commands."""

import re
from urllib.parse import parse_qs

from attrs import evolve
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from nixgen.importers.dockerfile import markers
from nixgen.importers.dockerfile.commands.constraints import constrain
from nixgen.importers.dockerfile.commands.options import Arguments, split
from nixgen.importers.dockerfile.commands.source_installs import build_wheel, install_path
from nixgen.importers.dockerfile.extensions import Install, build_keys, has_recipe, install_tree
from nixgen.importers.dockerfile.requirements import (
    add_index,
    forget,
    keeps_extension,
    require,
    uninstall,
)
from nixgen.importers.dockerfile.stage import Command, Item, Stage
from nixgen.values import checks

ONE_PYTHON = "the image has one Python with pip, on PATH"

_INDEXES = ("-i", "--index-url", "--extra-index-url", "--index")
_INDEX_VARIABLE = re.compile(r"(PIP|UV)_(EXTRA_)?INDEX_URL")
_CONSTRAINTS = ("-c", "--constraint", "--constraints")
_CONSTRAINT_VARIABLE = re.compile(r"(PIP|UV)_CONSTRAINT")
_REPLACING = (
    *("-U", "--upgrade", "--force-reinstall", "--reinstall"),
    *("-I", "--ignore-installed"),
)
_SETTINGS = ("-C", "--config-settings", "--config-setting")
_BUILD_OPTIONS = ("--global-option", "--build-option", "--install-option")
_WITH_VALUE = " ".join([*_INDEXES, *_CONSTRAINTS, *_SETTINGS, *_BUILD_OPTIONS]) + (
    " -r --requirement -e --editable -f --find-links -t --target --prefix --root -w"
    " --wheel-dir --trusted-host --timeout --default-timeout --retries --cache-dir --no-binary"
    " --only-binary --upgrade-strategy --progress-bar --use-feature --use-deprecated --python"
    " --index-strategy --root-user-action --proxy --torch-backend"
)
_WITHOUT_EQUIVALENT = (
    "-t",
    "--target",
    "--prefix",
    "--root",
    "--pre",
    "--no-binary",
    "--torch-backend",
)


def pip(stage: Stage, command: Command) -> None:
    step, arguments = command.step, split(command.arguments, _WITH_VALUE)
    action, *targets = arguments.operands or [""]
    if action == "install":
        _install(stage, command, arguments, targets)
    elif action == "uninstall":
        for name in targets:
            uninstall(stage, canonicalize_name(name), step)
    elif action == "wheel" and len(targets) == 1 and _is_path(targets[0]):
        folder = command.path(arguments.last("-w", "--wheel-dir") or ".")
        build_wheel(stage, command, command.path(targets[0]), folder)
    elif action == "config" and len(targets) == 3 and targets[1].endswith("index-url"):
        add_index(stage, targets[2], step)
    elif action in ("cache", "list", "freeze", "check", "show", "config"):
        step.needless("it only tidies up after pip, configures it or prints")
    else:
        step.leave(f"the manifest has nothing like this pip {action}")


def _install(stage: Stage, command: Command, arguments: Arguments, targets: list[str]) -> None:
    step = command.step
    settings: dict[str, list[str]] = {}
    for key, _, value in (text.partition("=") for text in arguments.values(*_SETTINGS)):
        settings.setdefault(key, []).append(value)
    options = arguments.values(*_BUILD_OPTIONS)
    options += [*settings.pop("--build-option", []), *settings.pop("--global-option", [])]
    install = Install(command, " ".join(options).split(), settings, arguments.has("--no-deps"))
    _add_indexes(stage, command, arguments)
    for option in filter(arguments.has, _WITHOUT_EQUIVALENT):
        step.leave(f"the manifest has nothing like {option}. The packages are carried over.")
    for name in [
        *arguments.values(*_CONSTRAINTS),
        *_words_of(_CONSTRAINT_VARIABLE, stage, command),
    ]:
        constrain(stage, command, name)
    for name in arguments.values("-r", "--requirement"):
        if (local := stage.local_path(command.path(name))) and (
            found := stage.item_at(command.path(name))
        ):
            stage.draft.add(("python", "requirements"), local, *found[0].steps, step)
        else:
            step.leave(f"{name} is not a file that was copied from the project's folder")
    for target in arguments.values("-e", "--editable"):
        _install_target(stage, target, evolve(install, editable=True), upgrade=True)
    for target in targets:
        _install_target(stage, target, install, arguments.has(*_REPLACING))


def _words_of(variable: re.Pattern[str], stage: Stage, command: Command) -> list[str]:
    known = stage.variables | command.env
    return " ".join(value for name, value in known.items() if variable.fullmatch(name)).split()


def _add_indexes(stage: Stage, command: Command, arguments: Arguments) -> None:
    for url in [*arguments.values(*_INDEXES), *_words_of(_INDEX_VARIABLE, stage, command)]:
        add_index(stage, url, command.step)
    for url in arguments.values("-f", "--find-links"):
        add_index(stage, url, command.step, flat=True)


def _is_path(target: str) -> bool:
    return "://" not in target and bool(re.search(r"^\.|/|\.(whl|tar\.gz|zip)$", target))


def _install_target(stage: Stage, target: str, install: Install, upgrade: bool) -> None:
    command, step = install.command, install.command.step
    bare, _, marker = target.partition("; " if "://" in target else ";")
    holds = markers.holds(stage, marker) if marker else True
    if holds is False:
        step.needless("its marker does not hold in this image")
        return
    if holds is None:
        require(stage, target, step, upgrade=upgrade)
        if install.build_options or install.settings or command.env or install.no_dependencies:
            step.leave("a package with a marker is carried over without this command's options")
        return
    target = bare.strip()
    git = re.fullmatch(
        r"(?:([\w.-]+)(\[.*\])?\s*@\s*)?git\+(\w+://(?:git@)?[^@#]+)(?:@([^#]+))?#?(.*)", target
    )
    if git:
        fragment = {key: found[0] for key, found in parse_qs(git[5]).items()}
        name, extras = _with_extras(fragment.get("egg") or f"{git[1] or ''}{git[2] or ''}")
        origin = {"git": git[3]} | ({"rev": git[4]} if git[4] else {})
        item = Item("/", origin, [], attributes={"name": name} if name else {})
        install_tree(stage, item, fragment.get("subdirectory", "."), extras, install)
    elif _is_path(target) or (install.editable and "://" not in target):
        path, extras = _with_extras(target)
        install_path(stage, command.path(path), extras, install)
    elif target == "pip":
        step.needless(ONE_PYTHON)
    else:
        _install_named(stage, target, install, upgrade)


def _with_extras(text: str) -> tuple[str, list[str]]:
    name, _, extras = text.partition("[")
    return name, re.findall(r"[\w.-]+", extras)


def _install_named(stage: Stage, target: str, install: Install, upgrade: bool) -> None:
    step = install.command.step
    try:
        wanted = Requirement(checks.requirement(target))
    except checks.InvalidValueError as error:
        step.leave(error.cause)
        return
    if not upgrade and keeps_extension(stage, wanted, step):
        return
    keys = build_keys(stage, wanted.name, install)
    exact = re.fullmatch(r"==([^*,]+)", str(wanted.specifier))
    is_built = bool(keys.keys() & {"features", "config-settings"}) or has_recipe(wanted.name)
    # PyPI has wheels of bitsandbytes, and a table would compile it.
    if is_built and exact and wanted.name != "bitsandbytes":
        forget(stage, wanted.name)
        table = {"version": exact[1]} | ({"extras": sorted(wanted.extras)} if wanted.extras else {})
        stage.draft.set(("python", "extensions", wanted.name), table | keys, step)
        return
    require(stage, target, step, upgrade=upgrade)
    if keys.keys() & {"features", "config-settings"}:
        step.leave(f"build options need [python.extensions.{wanted.name}], with an exact version")
    if "env" in keys:
        step.differs(f"no build gets {', '.join(keys['env'])}: that takes a table of its own")
    if install.no_dependencies:
        step.differs(f"{wanted.name} gets its dependencies too, unless python.exclude names them")
