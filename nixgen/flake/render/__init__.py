"""Renders the flake and its overlays from the manifest and the lock."""

import json
import re
from functools import cache

import attrs
import jinja2
from packaging.utils import canonicalize_name

from nixgen.flake.render import references
from nixgen.flake.render.builds import arch_lists, extension_arguments, library_arguments
from nixgen.flake.render.host import editable_paths, host_variables
from nixgen.flake.render.image_config import image_annotations, image_config
from nixgen.flake.render.image_root import record_entries, system_entries, user_entries
from nixgen.flake.render.ssh import ssh_entries
from nixgen.lock.model import Lock, image_prefixes
from nixgen.lock.state import HEADER
from nixgen.manifest.model import Manifest
from nixgen.nix.expression import Code, attribute, to_nix
from nixgen.recipes.tables import Libfabric
from nixgen.stack import nccl
from nixgen.stack.platforms import Platform

# Earlier ones win where two hold a program or a library of one name.
_PROGRAM_ORDER = ("cuda", "toolchain", "c-compiler", "ssh", "tools", "base")
_LIBRARY_ORDER = ("cuda-runtime", "runtime", "tools", "glibc")


def flake_files(manifest: Manifest, lock: Lock, *, is_copy: bool = False) -> dict[str, bytes]:
    """A copy has just the files that count, so its builders need not know how Nix got them."""
    nodes: dict[str, object] = {"root": {}}
    if pin := lock.nixpkgs:
        nixpkgs = {"flake": False, "locked": pin.locked, "original": pin.original}
        nodes = {"nixpkgs": nixpkgs, "root": {"inputs": {"nixpkgs": "nixpkgs"}}}
    flake_lock = json.dumps(
        {"nodes": nodes, "root": "root", "version": 7}, indent=2, sort_keys=True
    )
    return {
        "flake.nix": _render("flake.nix", manifest=manifest, lock=lock, is_copy=is_copy),
        "flake.lock": f"{flake_lock}\n".encode(),
    }


def mirrors_file(bases: dict[str, str]) -> bytes:
    return _render("mirrors.nix", bases=bases)


def overlay_files(manifest: Manifest, lock: Lock) -> dict[str, bytes]:
    overlays = {"system": _render("system.nix", lock=lock, **_system(manifest, lock))}
    if manifest.cuda:
        overlays["cuda"] = _render("cuda.nix", lock=lock, archs=arch_lists(manifest.cuda.archs))
    for name, library in lock.libraries.items():
        own = references.library_attribute(name)
        arguments = library_arguments(library, manifest, lock)
        overlays[own] = _render("library.nix", library=library, own=own, arguments=arguments)
    if lock.python:
        overlays["python"] = _render("python.nix", lock=lock, **_python(manifest, lock))
    overlays["image"] = _render("image.nix", lock=lock, **_image(manifest, lock))
    overlays["host"] = _render(
        "host.nix", activation=host_variables(manifest, lock), editables=editable_paths(manifest)
    )
    return {
        "nix/default.nix": _render(
            "default.nix",
            manifest=manifest,
            names=list(overlays),
            platform=_for_nix(manifest.platform),
        ),
        **{f"nix/overlays/{name}.nix": content for name, content in overlays.items()},
    }


def _for_nix(platform: Platform) -> dict[str, object]:
    def camel_case(name: str) -> str:
        return re.sub("_(.)", lambda found: found[1].upper(), name)

    return {camel_case(name): value for name, value in attrs.asdict(platform).items()}


def _system(manifest: Manifest, lock: Lock) -> dict[str, object]:
    return {
        "plain_prefixes": [p for p in lock.prefixes if p.startswith(("build-", "depends-"))],
        "nixpkgs_tools": [
            Code(".".join(["final.pkgs", *map(attribute, name.split("."))]))
            for name in manifest.system.nixpkgs
        ],
    }


def _python(manifest: Manifest, lock: Lock) -> dict[str, object]:
    assert lock.python is not None and manifest.python is not None
    packages = lock.python.packages
    replaced = nccl.wheels_among(packages) if "nccl" in lock.libraries else []
    return {
        "extensions": {
            name: extension_arguments(packages[name], manifest, lock)
            for name in lock.python.extensions
        },
        "preferred": [canonicalize_name(name) for name in manifest.python.prefer],
        "nccl_wheels": replaced,
        "nccl_users": [name for name, p in packages.items() if {*p.depends} & {*replaced}],
    }


def _image(manifest: Manifest, lock: Lock) -> dict[str, object]:
    present = [*image_prefixes(manifest, lock), "glibc"]
    python = [Code("final.python")] if lock.python else []

    def in_order(order: tuple[str, ...]) -> list[Code]:
        return python + [references.prefix(name) for name in order if name in present]

    programs = in_order(_PROGRAM_ORDER)
    programs[-1:-1] = needed = [references.prefix(n) for n in present if n.startswith("depends-")]
    # Before all else, so that the pinned library is the one that a name finds.
    pinned = [references.library(name) for name in lock.libraries]
    description = {
        "name": manifest.name,
        "tag": manifest.image.tag,
        "compression": manifest.image.compression,
        "config": image_config(manifest, lock),
        "annotations": image_annotations(manifest),
        "record": record_entries(manifest),
        "files": user_entries(manifest, lock),
        "libraries": Code("final.imageLibraries"),
        "root": [*system_entries(manifest, lock), *ssh_entries(manifest, lock)],
    }
    if lock.image.layers:
        description["layers"] = [
            {
                "name": layer.name,
                "paths": [
                    *map(references.prefix, layer.prefixes),
                    *map(references.python_package, layer.python),
                ],
            }
            for layer in lock.image.layers
        ]
    return {
        "name": manifest.name,
        "programs": [*pinned, *programs, Code("final.selftest")],
        "libraries": [*pinned, *in_order(_LIBRARY_ORDER), *needed],
        "assumed_libraries": manifest.python.assume_libraries if manifest.python else (),
        "selftest": _selftest(manifest, lock),
        "description": description,
    }


def _selftest(manifest: Manifest, lock: Lock) -> dict[str, object]:
    libfabric = manifest.libraries.get("libfabric")
    facts = {
        "cuda": lock.cuda or lock.torch_cuda,
        "targets": manifest.cuda and Code("final.cudaArchs.targets"),
        "providers": isinstance(libfabric, Libfabric) and libfabric.providers,
        "hasTorch": lock.python and "torch" in lock.python.packages,
    }
    return {name: fact for name, fact in facts.items() if fact}


def _render(name: str, /, **context: object) -> bytes:
    return f"{HEADER}\n{_templates().get_template(f'{name}.j2').render(context)}".encode()


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters |= {"nix": to_nix, "attribute": attribute}
    return templates
