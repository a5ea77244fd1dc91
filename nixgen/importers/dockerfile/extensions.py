"""Python packages that are built from source, as requirements or as tables of their own."""

import posixpath
import re
from typing import Any

from attrs import Factory, frozen
from packaging.utils import canonicalize_name

from nixgen.importers.dockerfile.requirements import forget, require
from nixgen.importers.dockerfile.sources import name_of, source_table
from nixgen.importers.dockerfile.stage import Command, Item, Stage
from nixgen.importers.dockerfile.variables import FOR_INSTALLERS, set_archs
from nixgen.manifest.text import parse_toml, read_text
from nixgen.recipes.python import recipe_for

# Repositories that are not named as their packages are.
_PACKAGE_NAMES = {
    "flash-attention": "flash-attn",
    "megatron-lm": "megatron-core",
    "nemo": "nemo-toolkit",
    "pytorch": "torch",
    "transformerengine": "transformer-engine",
    "vision": "torchvision",
    "audio": "torchaudio",
}
_SWITCHES = {
    "apex": "APEX_(?=.*_EXT|.*_NORM|.*_ADAM)",
    "bitsandbytes": "CUDA_VERSION|BNB_",
    "deepspeed": "DS_BUILD_",
    "flash-attn": "FLASH_ATT",
    "horovod": "HOROVOD_(?!VERSION)",
    "transformer-engine": "NVTE_",
}
_DEEPSPEED_OPS = {"aio": "async_io"}


@frozen
class Install:
    """How a command installs its packages."""

    command: Command
    build_options: list[str] = Factory(list)
    settings: dict[str, list[str]] = Factory(dict)
    no_dependencies: bool = False
    editable: bool = False


def has_recipe(name: str) -> bool:
    return name in _SWITCHES or name == "mpi4py"


def install_tree(stage: Stage, item: Item, inner: str, extras: list[str], install: Install) -> None:
    step = install.command.step
    name = _package_name(stage, item, inner, install.command)
    # Each COPY --from makes another item of the same source.
    for same in [other for other in stage.items if other.origin is item.origin]:
        same.is_package = True
        # Scripts are often run from a checkout, but not from that of a library with a recipe.
        same.kept &= install.editable or not has_recipe(name)
    steps = [*item.steps, *(edit.step for edit in item.edits), step]
    for command in item.build:
        if name == "bitsandbytes":
            steps.append(command.step)
        else:
            command.step.leave(
                f"nixgen builds {name} as pip does. If it needs this, use `pre-build`."
            )
    if install.editable:
        step.differs(f"{name} is installed as a copy, not as editable")
    table = source_table(item, recipe_for(name).upstream)
    inner = posixpath.normpath(f"{table.pop('subdirectory', '.')}/{inner}")
    if "path" in table:
        table["path"], inner = stage.local_path(f"{item.place}/{inner}"), "."
    options = build_keys(stage, name, install)
    if options or has_recipe(name) or "path" in table or item.edits:
        table |= {"subdirectory": inner} if inner != "." else {}
        table |= ({"extras": extras} if extras else {}) | options
        forget(stage, name)
        stage.draft.set(("python", "extensions", name), table, *steps)
    else:
        address = f"git+{table['git']}" if "git" in table else table.get("url", "")
        address += f"@{table['rev']}" if "rev" in table else ""
        address += f"#subdirectory={inner}" if inner != "." else ""
        require(stage, f"{name}[{','.join(extras)}] @ {address}", *steps)


def build_keys(stage: Stage, name: str, install: Install) -> dict[str, Any]:
    """Returns the extension table's keys for the command's build options."""
    step, command_env = install.command.step, dict(install.command.env)
    set_archs(stage, command_env.pop("TORCH_CUDA_ARCH_LIST", ""), step)
    pattern = _SWITCHES.get(name, "(?!)")
    switches = {k: v for k, v in (stage.variables | command_env).items() if re.match(pattern, k)}
    env = {
        k: v
        for k, v in command_env.items()
        if k not in switches and not FOR_INSTALLERS.fullmatch(k)
    }
    env = {k: v for k, v in env.items() if not re.search(r"(PATH|_HOME)$", k)}
    settings = dict(install.settings)
    table: dict[str, Any] = {}
    if name == "apex":
        flags = [option.removeprefix("--") for option in install.build_options]
        table["features"] = flags + [k[5:].lower() for k, v in switches.items() if v == "1"]
    elif name == "deepspeed" and switches:
        ops = [k.removeprefix("DS_BUILD_").lower() for k, v in switches.items() if v == "1"]
        table["features"] = "all" if "ops" in ops else [_DEEPSPEED_OPS.get(op, op) for op in ops]
        if "ops" in ops:
            step.differs(
                '"all" is the recipe\'s own choice of ops, whichever were switched off here'
            )
    elif switches:
        step.differs(f"the recipe of {name} has its own switches in place of {', '.join(switches)}")
    if switches.get("HOROVOD_WITH_TENSORFLOW") == "1" or switches.get("HOROVOD_WITH_MXNET") == "1":
        step.leave("the recipe builds Horovod for torch alone")
    if install.build_options and name != "apex":
        settings["--build-option"] = install.build_options
    table |= {"env": env} if env else {}
    table |= {"config-settings": settings} if settings else {}
    return table | ({"dependencies": []} if install.no_dependencies else {})


def _package_name(stage: Stage, item: Item, inner: str, command: Command) -> str:
    if local := stage.local_path(f"{item.place}/{inner}/pyproject.toml"):
        project = parse_toml(read_text(stage.root, local), local).get("project")
        if isinstance(project, dict) and isinstance(project.get("name"), str):
            return canonicalize_name(project["name"])
    for file in ("setup.cfg", "setup.py"):
        local = stage.local_path(f"{item.place}/{inner}/{file}")
        text = read_text(stage.root, local) if local else ""
        if found := re.search(
            r"""(?m)^name\s*=\s*([\w.-]+)$|setup\(\s*name\s*=\s*["']([\w.-]+)""", text
        ):
            return canonicalize_name(found[1] or found[2])
    if "name" in item.attributes:
        return canonicalize_name(item.attributes["name"])
    folder = canonicalize_name(name_of(item) if inner == "." else inner.rpartition("/")[2])
    if folder not in _PACKAGE_NAMES and not has_recipe(folder):
        command.step.differs(
            f"the name {folder} is taken from the source's, and must be the package's"
        )
    return _PACKAGE_NAMES.get(folder, folder)
