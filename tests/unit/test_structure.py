"""The layout that docs/architecture.md describes."""

import ast
from graphlib import TopologicalSorter

from support.projects import REPOSITORY

# A part imports only those on earlier lines.
LAYERS = """
    __version__ errors overlays stack
    values
    host
    net recipes
    manifest
    lock
    pins
    nix oci
    resolve
    flake
    importers
    workflows
    cli
    __main__
"""


def modules():
    return {
        ".".join(file.relative_to(REPOSITORY).with_suffix("").parts).removesuffix(".__init__"): file
        for file in (REPOSITORY / "nixgen").rglob("*.py")
    }


def imported_by(nodes):
    for node in nodes:
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("nixgen"):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_run_one_way():
    height = {part: n for n, line in enumerate(LAYERS.splitlines()) for part in line.split()}
    pairs = {
        (name.split(".")[1], imported.split(".")[1])
        for name, file in modules().items()
        for imported in imported_by(ast.walk(ast.parse(file.read_bytes())))
    }
    assert ("cli", "workflows") in pairs
    assert [(a, b) for a, b in pairs if a != b and height[a] <= height[b]] == []


def test_no_modules_import_each_other_as_they_load():
    known = modules()
    graph = {
        name: {
            imported if imported in known else imported.rpartition(".")[0]
            for imported in imported_by(ast.parse(file.read_bytes()).body)
        }
        for name, file in known.items()
    }
    order = list(TopologicalSorter(graph).static_order())
    assert order.index("nixgen.lock.model") < order.index("nixgen.workflows.lock")
