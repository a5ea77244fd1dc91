"""Turns the commands that built a source tree into a library's table."""

import posixpath
import re
import shlex
from typing import Any

from nixgen.importers.dockerfile.sources import name_of, source_table
from nixgen.importers.dockerfile.stage import PREFIX_OPTION, Command, Item, Stage, install_prefixes
from nixgen.manifest.model import LIBRARY_TABLES
from nixgen.recipes.libraries import library_recipe

_TABLE_NAMES = {"ompi": "openmpi"}
_GENERATORS = ("autogen.sh", "autogen.pl", "autoreconf")
_JOBS = re.compile(r"-j\d*|--(jobs|parallel)(=\d+)?|\d+")
_TARGETS = ("all", "install", "clean", "src.build", "src.install")
# The recipes give each library the others, the toolkit and the archs.
_FROM_RECIPES = re.compile(
    r"--with-(cuda|nccl|mpi|libfabric|ofi|hwloc|libevent|zlib)(=.*)?|--enable-platform-aws"
    r"|--enable-(orterun|mpirun)-prefix-by-default|(CUDA|MPI|NCCL)_HOME=.*|MPI=1|NVCC_GENCODE=.*"
)


def add_library(stage: Stage, item: Item) -> None:
    name = _TABLE_NAMES.get(name_of(item), name_of(item))
    steps = [*item.steps, *(command.step for command in [*item.edits, *item.build])]
    if name in LIBRARY_TABLES:
        table = _by_recipe(stage, name, item)
        stage.draft.set((name,), table, *steps)
    elif table := _native(item):
        name = "-".join(re.findall(r"[a-z0-9]+", name))
        stage.draft.set(("native", name), source_table(item) | table, *steps)
    else:
        for step in steps:
            step.leave(
                "this build installs nothing, and a [native.NAME] keeps only what it installs"
            )


def _flags(item: Item, program: str) -> list[str]:
    commands = (command for command in item.build if command.program == program)
    words = (word for command in commands for word in command.arguments)
    return [
        w for w in words if not (_JOBS.fullmatch(w) or PREFIX_OPTION.fullmatch(w) or w in _TARGETS)
    ]


def _by_recipe(stage: Stage, name: str, item: Item) -> dict[str, Any]:
    table = source_table(item, library_recipe(name).upstream)
    # The recipe knows the address of a release.
    release = re.search(rf"/{name}-(\d[\w.]*?)\.tar", table.get("url", ""))
    if release and library_recipe(name).release(release[1]):
        table |= {"version": release[1], "from-source": True}
        del table["url"]
    program = "make" if name.startswith("nccl") else "configure"
    if flags := [word for word in _flags(item, program) if not _FROM_RECIPES.fullmatch(word)]:
        table[f"{program}-flags"] = flags
    has_archs = bool(stage.draft.under("cuda", "archs"))
    for command in item.build:
        if command.program not in ("make", "configure", *_GENERATORS):
            command.step.leave(f"the recipe of {name} does not run this")
        if any("=/" in flag and flag in command.words for flag in flags):
            command.step.differs("a flag names a folder that the build does not have")
        codes = re.findall(r"code=(sm|compute)_(\d\d?)(\d[af]?)", " ".join(command.words))
        # The PTX of an arch comes after its machine code, and takes its place in the list.
        codes.sort(key=lambda code: (int(code[1]), code[2], code[0] == "compute"))
        for kind, major, minor in [] if has_archs else codes:
            arch = f"{major}.{minor}"
            stage.draft.add(
                ("cuda", "archs"), arch + "+PTX" * (kind == "compute"), command.step, name=arch
            )
    return table


def _native(item: Item) -> dict[str, Any]:
    installs = any("install" in word for command in item.build for word in command.words)
    if not (installs or install_prefixes(item)):
        return {}
    programs = {command.program for command in item.build} - {*_GENERATORS, "ninja"}
    is_plain = not any(command.env for command in item.build)
    if is_plain and "configure" in programs and programs <= {"configure", "make"}:
        return _with_flags("autotools", _flags(item, "configure"))
    if is_plain and "cmake" in programs and programs <= {"cmake", "make"}:
        return _with_flags(
            "cmake", [flag for flag in _flags(item, "cmake") if flag.startswith("-D")]
        )
    if is_plain and programs == {"make"} and all("=" in flag for flag in _flags(item, "make")):
        return _with_flags("make", _flags(item, "make"))
    item.build[-1].step.differs("check that the script needs no network, and installs in ${out}")
    return {"script": "".join(_script_line(item, command) for command in item.build)}


def _with_flags(system: str, flags: list[str]) -> dict[str, Any]:
    flags = [flag.replace("/usr/local/cuda", "${cuda}") for flag in dict.fromkeys(flags)]
    return {"build-system": system} | ({"flags": flags} if flags else {})


def _script_line(item: Item, command: Command) -> str:
    def quoted(word: str) -> str:
        if prefix := PREFIX_OPTION.fullmatch(word):
            return f"{prefix[1]}=${{out}}"
        return shlex.quote(word)

    settings = [quoted(f"{name}={value}") for name, value in command.env.items()]
    words = [re.sub(r"^'(\w+)=", r"\1='", word) for word in settings] + list(
        map(quoted, command.words)
    )
    if command.program == "make" and not install_prefixes(item):
        words += ["prefix=${out}", "PREFIX=${out}"]
    line = re.sub(r"(?<= )-j ?\d+", '-j"$MAX_JOBS"', " ".join(words))
    folder = posixpath.normpath(item.inside(command.folder) or ".")
    return f"{line}\n" if folder == "." else f"(mkdir -p {shlex.quote(folder)}; cd $_; {line})\n"
